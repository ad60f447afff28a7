#include "model/names.h"

#include <ctype.h>
#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789-"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_word(const char *text, size_t length, size_t longest, const char *alphabet)
{
    return length && length <= longest && strspn(text, alphabet) >= length &&
           isalnum((unsigned char)text[0]) && isalnum((unsigned char)text[length - 1]);
}

bool name_is_namespace(const char *text)
{
    return is_word(text, strlen(text), 63, LOWER);
}

bool name_is_subdomain(const char *text)
{
    return is_word(text, strlen(text), NAME_LIMIT, LOWER ".");
}

bool name_fits_path(const char *text)
{
    return is_word(text, strlen(text), NAME_LIMIT, LOWER UPPER ".");
}

bool name_is_label_value(const char *text)
{
    return !*text || is_word(text, strlen(text), 63, LOWER UPPER "_.");
}

bool name_is_label_key(const char *text)
{
    const char *slash = strchr(text, '/'), *name = slash ? slash + 1 : text;
    return (!slash || is_word(text, (size_t)(slash - text), NAME_LIMIT, LOWER ".")) && *name &&
           name_is_label_value(name);
}

bool name_is_kind(const char *text)
{
    return name_is_label_value(text) && isalpha((unsigned char)*text) && !strpbrk(text, "._");
}

bool name_is_uid(const char *text)
{
    return *text && name_is_label_value(text);
}
