/* Turns records into rows of programs. However many names there are, the rows stay bounded. */
#pragma once

#include "collectors/programs/record.h"
#include "core/model/programs.h"

/* Adds what the record has used under its present name, and what its children have used unseen. */
void rows_add(struct program_map *rows, const struct program_record *record);

/* Likewise, and adds it to the record's steps. From then on, the record counts from there. */
void rows_credit(struct program_map *rows, struct program_record *record);
