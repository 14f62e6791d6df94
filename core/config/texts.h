/* Goes through the text values of a loaded configuration. */
#pragma once

#include "core/config/config.h"

typedef void config_text_visitor(const struct config_field *field, const char *value, void *context);

/* Visits each text field that is set and not empty, those within sections and records too. */
void config_visit_texts(const struct config_field *fields, void *target, config_text_visitor *visit,
                        void *context);
