// kubectl's spellings of a taint and of a label selector.
#pragma once

#include "base/error.h"
#include "model/objects.h"

// A removal's effect is EFFECT_ANY where it names only the key.
struct taint_edit {
    struct taint taint;
    const char *text; // as it was typed
    bool remove;
};

// Free the taint, or the selector, even after a failure.
bool taint_edit_parse(const char *text, struct taint_edit *edit, struct error *error);
bool selector_parse(const char *text, struct selector *selector, struct error *error);

// As `kubectl taint --overwrite` would. False for a removal that finds nothing.
bool taint_edit_apply(const struct taint_edit *edit, struct node *node);
