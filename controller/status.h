// What the leader writes into the ledger for `evictd status`: its health, and the workloads and
// pods that need attention. docs/formats.md has the format.
#pragma once

#include "controller/controller.h"

mono_t status_step(struct controller *controller, mono_t now); // it also keeps the history current
