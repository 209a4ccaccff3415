#include "coll_gpu/placement.h"

#include "coll_gpu/util.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

coll_gpu_placement_t coll_gpu_placement;

uint64_t coll_gpu_identify_node(void)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, HOST_NAME_MAX);
    return coll_gpu_hash(host, strlen(host), 0) + coll_gpu_placement.node;
}

coll_gpu_uuid_t coll_gpu_identify_gpu(coll_gpu_uuid_t real)
{
    uint32_t first = 0;

    memcpy(&first, real.bytes, sizeof first);
    first ^= coll_gpu_placement.gpu << 16;
    memcpy(real.bytes, &first, sizeof first);
    return real;
}
