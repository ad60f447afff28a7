// The test node's sandbox program and workload. It reports SIGTERM and sleeps on, so that a test
// can time the grace period that ends in SIGKILL.
#include <signal.h>
#include <stdio.h>

int main(void)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    setlinebuf(stdout);
    puts("started");
    for (int number; sigwait(&term, &number) == 0;)
        puts("SIGTERM");
    return 1;
}
