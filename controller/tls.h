// The certificate that the process serves. libmicrohttpd's TLS is GnuTLS, whose callback has no
// context, so there is one for all servers.
#pragma once

#include "base/certificate.h"

#include <gnutls/abstract.h>

// New connections get it. NULL frees all, once no connection is left.
void tls_serve(const struct certificate *certificate);

gnutls_certificate_retrieve_function2 tls_find_certificate;
