/* The links between the GPUs of this rank's node, found and tested as the component does it. */
#ifndef INFO_LINKS_H
#define INFO_LINKS_H

#include "gpu.h"

/* Every rank calls it, and notes the row of its own GPU. */
void info_check_links(const info_gpu_t *gpu);

#endif
