#pragma once

#include "sink/routes/routes.h"

route_handler route_page, route_view;
