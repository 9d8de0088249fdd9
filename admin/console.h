/* The console's files, which the build embeds from admin/console/. They are all text. */
#pragma once

#include "admin/exchange.h"

/* Returns whether the exchange's path is one of them, and if so makes it the answer. */
bool console_answer(struct exchange *exchange);
