// Base64, as kubeconfigs and ConfigMaps use it for bytes.
#pragma once

#include "base/buffer.h"

// Appends the bytes. False, with nothing appended, if the text is not base64 or holds no bytes.
bool base64_decode(struct buffer *out, const char *encoded);
char *base64_encode(const struct buffer *bytes); // the caller frees
