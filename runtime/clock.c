#include "runtime/clock.h"

#include <glib.h>

/* Below this the lead is mostly the time that Redis's answer took. */
enum { TOLERANCE_MS = 1000 };

static _Atomic int64_t lead_ms;

int64_t clock_now_ms(void)
{
    return g_get_real_time() / 1000 - lead_ms;
}

void clock_compare(int64_t redis_ms)
{
    int64_t found_ms = g_get_real_time() / 1000 - redis_ms;
    lead_ms = found_ms > TOLERANCE_MS ? found_ms : 0;
}
