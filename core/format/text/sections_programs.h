/* Programs and steps as sections, for the web page, which has no use for aligned columns. */
#pragma once

#include "core/format/text/sections.h"

void sections_of_programs(const struct program_map *programs, struct section_list *sections);
void sections_of_steps(const struct report *report, struct section_list *sections);
