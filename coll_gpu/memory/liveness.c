#include "coll_gpu/memory/liveness.h"

#include "coll_gpu/memory/region.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/shm.h>

int coll_gpu_liveness_id(void)
{
    static int own = -1;
    coll_gpu_region_t region;

    if (own < 0 && coll_gpu_region_share(1, &region)) {
        madvise(region.base, region.bytes, MADV_DONTFORK);
        own = region.id + 1;
    }
    return own;
}

bool coll_gpu_liveness_has_ended(int liveness)
{
    struct shmid_ds status;

    if (liveness <= 0) {
        return false;
    }
    if (shmctl(liveness - 1, IPC_STAT, &status) != 0) {
        return errno == EINVAL || errno == EIDRM;
    }
    /*
     * CUDA keeps a dead process's memory while a forked child has its descriptors. The creator's id
     * is that of our PID namespace, or 0 if it has none there.
     */
    return status.shm_cpid > 0 && kill(status.shm_cpid, 0) != 0 && errno == ESRCH;
}
