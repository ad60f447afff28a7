#include "forecast/snapshot/shapes.h"

// clang-format off
const struct shape namespace_shape[] = {{"metadata", SHAPE({"name"}, {"labels"})}, {NULL}};
const struct shape claim_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"}, {"deletionTimestamp"})},
    {"spec", SHAPE({"accessModes"}, {"volumeName"})}, {NULL}};
const struct shape volume_shape[] = {
    {"metadata", SHAPE({"name"}, {"labels"})},
    {"spec", SHAPE({"nodeAffinity"}, {"csi", SHAPE({"driver"})})}, {NULL}};
const struct shape quota_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"})}, {"spec", SHAPE({"scopes"}, {"scopeSelector"})},
    {"status"}, {NULL}};
// clang-format on
