#include "base/bucket.h"

#include <math.h>

double bucket_level(const struct bucket *bucket, mono_t now)
{
    if (bucket->rate <= 0)
        return INFINITY;
    return fmin(bucket->burst, bucket->tokens + span_seconds(now - bucket->updated) * bucket->rate);
}

void bucket_configure(struct bucket *bucket, double rate, double burst, mono_t now)
{
    *bucket = (struct bucket){rate, burst, fmin(burst, bucket_level(bucket, now)), now};
}

void bucket_add(struct bucket *bucket, double tokens, mono_t now)
{
    bucket->tokens = fmin(bucket->burst, bucket_level(bucket, now) + tokens);
    bucket->updated = now;
}

mono_t bucket_ready_at(const struct bucket *bucket, double reserve, mono_t now)
{
    double missing = 1 + reserve * (bucket->burst - 1) - bucket_level(bucket, now);
    if (missing <= 0)
        return now;
    return now + 1 + (span_t)(fmin(missing / bucket->rate, 3600) * (double)SECOND);
}
