#include "controller/tls.h"

// A handshake borrows its certificate, so the one before is kept too.
static struct identity {
    gnutls_pcert_st chain;
    gnutls_privkey_t key; // NULL without one
} identities[2], *current = identities;

static void forget(struct identity *identity)
{
    if (identity->key) {
        gnutls_pcert_deinit(&identity->chain);
        gnutls_privkey_deinit(identity->key);
    }
    *identity = (struct identity){0};
}

static gnutls_datum_t datum_of(const struct buffer *buffer)
{
    return (gnutls_datum_t){(unsigned char *)buffer->data, (unsigned)buffer->length};
}

void tls_serve(const struct certificate *certificate)
{
    if (!certificate)
        forget(current);
    current = current == identities ? identities + 1 : identities;
    forget(current);
    if (!certificate)
        return;
    gnutls_datum_t chain = datum_of(&certificate->chain), key = datum_of(&certificate->key);
    if (gnutls_privkey_init(&current->key) < 0 ||
        gnutls_pcert_import_x509_raw(&current->chain, &chain, GNUTLS_X509_FMT_PEM, 0) < 0 ||
        gnutls_privkey_import_x509_raw(current->key, &key, GNUTLS_X509_FMT_PEM, NULL, 0) < 0)
        forget(current);
}

int tls_find_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                         int authority_count, const gnutls_pk_algorithm_t *algorithms,
                         int algorithm_count, gnutls_pcert_st **chain, unsigned *length,
                         gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)authority_count, (void)algorithms,
        (void)algorithm_count;
    *chain = &current->chain;
    *length = 1;
    *key = current->key;
    return current->key ? 0 : -1;
}
