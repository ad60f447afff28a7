// The commands. Each returns false with one line for the user, or with none if it has said why.
#pragma once

#include "cli/targets.h"

bool command_run(const struct options *options, struct error *error);
bool command_plan(const struct options *options, struct error *error); // explain too
bool command_status(const struct options *options, struct error *error);
bool command_drain(struct targets *targets, struct error *error);
bool command_wait(struct targets *targets, struct error *error);
bool command_undrain(struct targets *targets, struct error *error);
bool command_hand_back(const struct options *options, struct error *error);
bool command_check_config(const struct options *options, struct error *error);
bool command_health(const struct options *options, struct error *error);
