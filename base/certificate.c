#include "base/certificate.h"

#include "base/clock.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

// Takes `bio`.
static void drain(struct buffer *out, BIO *bio)
{
    char *bytes;
    long length = BIO_get_mem_data(bio, &bytes);
    buffer_add(out, bytes, (size_t)length);
    BIO_free(bio);
}

static void write_certificate(struct buffer *out, const X509 *x509)
{
    BIO *bio = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(bio, x509);
    drain(out, bio);
}

static bool add_hosts(X509 *x509, const char *const *hosts)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    for (; *hosts; hosts++) {
        ASN1_OCTET_STRING *address = a2i_IPADDRESS(*hosts);
        sk_GENERAL_NAME_push(
            names, a2i_GENERAL_NAME(NULL, NULL, NULL, address ? GEN_IPADD : GEN_DNS, *hosts, 0));
        ASN1_OCTET_STRING_free(address);
    }
    bool ok = X509_add1_ext_i2d(x509, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
    GENERAL_NAMES_free(names);
    return ok;
}

bool certificate_make(struct certificate *certificate, const char *const *hosts, wall_t from,
                      wall_t until)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *x509 = X509_new();
    // Clients find a trusted certificate by its subject, so no two may share one.
    uint64_t serial = random_bits() >> 1;
    AUTO_FREE char *subject = xasprintf("evictd-%016" PRIx64, serial);
    X509_NAME *name = X509_get_subject_name(x509);
    bool ok =
        key && X509_set_version(x509, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), serial) &&
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (unsigned char *)subject, -1, -1, 0) &&
        X509_set_issuer_name(x509, name) &&
        ASN1_TIME_set(X509_getm_notBefore(x509), from.ms / 1000) &&
        ASN1_TIME_set(X509_getm_notAfter(x509), until.ms / 1000) && X509_set_pubkey(x509, key) &&
        add_hosts(x509, hosts) && X509_sign(x509, key, EVP_sha256());
    *certificate = (struct certificate){.until = until};
    if (ok) {
        BIO *bio = BIO_new(BIO_s_mem());
        PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL);
        drain(&certificate->key, bio);
        write_certificate(&certificate->chain, x509);
    }
    X509_free(x509);
    EVP_PKEY_free(key);
    return ok;
}

void certificate_free(struct certificate *certificate)
{
    buffer_free(&certificate->chain);
    buffer_free(&certificate->key);
}

void bundle_prune(struct buffer *out, const struct buffer *bundle, size_t most, wall_t now)
{
    BIO *bio = BIO_new_mem_buf(buffer_text(bundle), (int)bundle->length);
    STACK_OF(X509) *valid = sk_X509_new_null();
    time_t seconds = now.ms / 1000;
    for (X509 *each; (each = PEM_read_bio_X509(bio, NULL, NULL, NULL));) {
        if (X509_cmp_time(X509_get0_notAfter(each), &seconds) > 0)
            sk_X509_push(valid, each);
        else
            X509_free(each);
    }
    // The end of the text is an error to OpenSSL, which libcurl would take for its own.
    ERR_clear_error();
    int count = sk_X509_num(valid);
    for (int i = MAX(count - (int)most, 0); i < count; i++)
        write_certificate(out, sk_X509_value(valid, i));
    sk_X509_pop_free(valid, X509_free);
    BIO_free(bio);
}
