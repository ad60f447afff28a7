#include "base/base64.h"

#include <openssl/evp.h>

bool base64_decode(struct buffer *out, const char *encoded)
{
    int length = (int)strlen(encoded), head = 0, tail = 0;
    AUTO_FREE unsigned char *bytes = xcalloc((size_t)length + 4, 1);
    EVP_ENCODE_CTX *base64 = EVP_ENCODE_CTX_new();
    EVP_DecodeInit(base64);
    bool ok = EVP_DecodeUpdate(base64, bytes, &head, (const unsigned char *)encoded, length) >= 0 &&
              EVP_DecodeFinal(base64, bytes + head, &tail) >= 0 && head + tail > 0;
    EVP_ENCODE_CTX_free(base64);
    buffer_add(out, bytes, ok ? (size_t)head + (size_t)tail : 0);
    return ok;
}

char *base64_encode(const struct buffer *bytes)
{
    unsigned char *text = xcalloc(bytes->length / 3 + 2, 4);
    EVP_EncodeBlock(text, (const unsigned char *)buffer_text(bytes), (int)bytes->length);
    return (char *)text;
}
