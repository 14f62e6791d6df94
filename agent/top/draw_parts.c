#include "agent/top/draw_parts.h"

bool draw_in_body(int y) {
    return y >= BODY_TOP && y < screen_lines() - 1;
}

int draw_entry(int y, const char *label, attr_t style, const char *text) {
    if (draw_in_body(y))
        screen_put(y, 0, LABEL_WIDTH, A_BOLD, label);
    return screen_wrap(y, LABEL_WIDTH, BODY_TOP, screen_lines() - 1, style, text);
}

attr_t draw_finding_style(const struct finding *finding) {
    return screen_style(finding->kind == FINDING_DIED ? TONE_BAD : TONE_WARNING);
}
