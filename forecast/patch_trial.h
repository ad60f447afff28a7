// Finds the Deployments whose pods evictd could not detach. The chart lets evictd's patch change
// nothing but its own records, so the patch fails if admission adds a change, or refuses any.
#pragma once

#include "forecast/survey_data.h"
#include "k8s/client.h"

// Sets the snapshot's `patch_obstacles`, by a dry run of a patch that changes nothing. It takes
// over what `previous` has found.
void try_patches(struct survey *survey, const struct survey *previous, struct client *client,
                 const struct policy *policy);
