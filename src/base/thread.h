/* The library's own threads. */
#pragma once

#include "base/types.h"

/* As g_thread_try_new(). The thread blocks every signal, so that it takes none of the calling program's. */
GThread *pl_thread_new(GThreadFunc function, void *data);
