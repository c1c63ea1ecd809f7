// Where the last collector of a trace left each ring that is still there.
#pragma once

#include "collector/rings_folder.h"
#include "collector/store.h"

// A struct ring_resume for each ring's name. Loops whose rings are gone are marked as ended.
GHashTable *load_resumes(struct store *store, const struct rings_folder *folder);
