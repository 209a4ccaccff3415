/*
 * Runs the tasks of a parcel's leg: on the GPU, or for a reproducible sum of host data on the CPU.
 */
#include "coll_gpu/network/carrier.h"

#include "coll_gpu/util.h"

#include <string.h>

static coll_gpu_operand_t resolve(const coll_gpu_carrier_t *carrier, const coll_gpu_trip_t *trip,
                                  coll_gpu_spot_t spot)
{
    if (spot.member == COLL_GPU_SCRATCH) {
        return (coll_gpu_operand_t){.address =
                                        carrier->scratch.for_tasks + trip->scratch + spot.offset};
    }
    const coll_gpu_party_t *party = carrier->journey.party[spot.member];
    uint64_t address = coll_gpu_party_address(party, spot.side, spot.block);

    return coll_gpu_operand(address + carrier->offset[spot.member][spot.side], spot.offset,
                            &coll_gpu_party_block(party, spot.side, spot.block)->pattern);
}

static void run_on_gpu(const coll_gpu_carrier_t *carrier, const coll_gpu_trip_t *trip,
                       const coll_gpu_task_t *task)
{
    const coll_gpu_spot_t *spot = &trip->parcel.spot[task->first_spot];
    coll_gpu_operand_t source[COLL_GPU_MAX_FAN];
    coll_gpu_operand_t target[COLL_GPU_MAX_FAN];
    coll_gpu_transfer_t transfer = {COLL_GPU_FAN, task->bytes, 0, 0, source, target};

    source[transfer.sources++] = resolve(carrier, trip, spot[0]);
    for (int i = 0; i < task->targets; i++) {
        target[transfer.targets] = resolve(carrier, trip, spot[task->sources + i]);
        /* In place, a rank's own block is where it belongs already. */
        transfer.targets +=
            task->sources > 1 || target[transfer.targets].address != source[0].address;
    }
    for (int i = 1; i < task->sources; i++) {
        /* A sum over more nodes than a kernel takes goes on from its one target. */
        if (transfer.sources == COLL_GPU_MAX_FAN) {
            coll_gpu_launch_add(carrier->launch, &transfer);
            coll_gpu_launch_fence(carrier->launch);
            source[0] = target[0];
            transfer.sources = 1;
        }
        source[transfer.sources++] = resolve(carrier, trip, spot[i]);
    }
    if (transfer.targets > 0) {
        coll_gpu_launch_add(carrier->launch, &transfer);
    }
}

static char *on_host(const coll_gpu_carrier_t *carrier, const coll_gpu_trip_t *trip,
                     coll_gpu_spot_t spot)
{
    coll_gpu_operand_t operand = resolve(carrier, trip, spot);

    return (char *)(uintptr_t)coll_gpu_operand_start(&operand);
}

/* Each rank is a node of its own, so a task has one target, which is none of its sources. */
static void run_on_cpu(const coll_gpu_carrier_t *carrier, const coll_gpu_trip_t *trip,
                       const coll_gpu_task_t *task)
{
    const coll_gpu_call_t *call = carrier->call;
    const coll_gpu_spot_t *spot = &trip->parcel.spot[task->first_spot];
    MPI_Datatype type = call->buffer[coll_gpu_call_input(call)].type;
    char *total = on_host(carrier, trip, spot[task->sources]);
    coll_gpu_type_info_t info;

    coll_gpu_services.type_info(type, &info);
    memcpy(total, on_host(carrier, trip, spot[0]), task->bytes);
    for (int i = 1; i < task->sources; i++) {
        coll_gpu_services.reduce(call->op, on_host(carrier, trip, spot[i]), total,
                                 (int)(task->bytes / info.size), type);
    }
}

bool coll_gpu_carrier_run_tasks(coll_gpu_carrier_t *carrier, const coll_gpu_trip_t *trip)
{
    const coll_gpu_parcel_t *parcel = &trip->parcel;
    bool by_gpu = carrier->context != NULL;

    if (by_gpu) {
        coll_gpu_launch_begin(carrier->launch, carrier->context, carrier->call->arithmetic,
                              COLL_GPU_LARGE, carrier->policy);
    }
    for (size_t i = 0; i < parcel->tasks; i++) {
        if (parcel->task[i].leg == trip->leg) {
            (by_gpu ? run_on_gpu : run_on_cpu)(carrier, trip, &parcel->task[i]);
        }
    }
    if (!by_gpu) {
        return false;
    }
    carrier->cuda_result = coll_gpu_launch_end(carrier->launch, NULL, 0);
    return carrier->cuda_result == CUDA_SUCCESS && carrier->launch->queued;
}
