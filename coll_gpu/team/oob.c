#include "coll_gpu/team/oob.h"

#include "coll_gpu/util.h"

static void track(coll_gpu_oob_t *oob, int error)
{
    if (error == MPI_SUCCESS) {
        oob->pending++;
    } else {
        oob->error = error;
    }
}

void coll_gpu_oob_begin_round(coll_gpu_oob_t *oob, const void *known, void *news, size_t bytes)
{
    MPI_Datatype type = coll_gpu_services.packed;

    if (news != NULL) {
        track(oob, coll_gpu_services.receive(oob->comm, oob->channel, coll_gpu_oob_ahead(oob), news,
                                             bytes, type, &oob->request[oob->pending]));
    }
    if (known != NULL) {
        track(oob, coll_gpu_services.send(oob->comm, oob->channel, coll_gpu_oob_behind(oob), known,
                                          bytes, type, &oob->request[oob->pending]));
    }
}

bool coll_gpu_oob_round_is_over(coll_gpu_oob_t *oob)
{
    for (; oob->pending > 0; oob->pending--) {
        if (!coll_gpu_services.request_test(&oob->request[oob->pending - 1], &oob->error)) {
            return false;
        }
    }
    oob->heard = oob->heard == 0 ? 1 : 2 * oob->heard;
    return true;
}

coll_gpu_status_t coll_gpu_oob_status(coll_gpu_oob_t *oob)
{
    if (oob->heard < oob->size && oob->error == MPI_SUCCESS) {
        return COLL_GPU_IN_PROGRESS;
    }
    oob->heard = 0;
    return oob->error == MPI_SUCCESS ? COLL_GPU_DONE : COLL_GPU_FAILED;
}

void coll_gpu_oob_abandon(coll_gpu_oob_t *oob)
{
    while (oob->pending > 0) {
        coll_gpu_services.request_cancel(&oob->request[--oob->pending]);
    }
}

/*
 * The last round may hear some ranks twice, which would cancel their parities. So the partial one
 * covers only the first `size % heard` ranks, and in the end those are all.
 */
static void merge(const coll_gpu_oob_t *oob, coll_gpu_agreement_t *own,
                  const coll_gpu_agreement_t *news)
{
    for (int i = 0; i < COLL_GPU_AGREEMENT_WORDS; i++) {
        if (news->greatest[i] > own->greatest[i]) {
            own->greatest[i] = news->greatest[i];
            own->holder[i] = news->holder[i];
        }
    }
    if ((oob->size & oob->heard / 2) != 0) {
        own->partial_parity = own->parity ^ news->partial_parity;
    }
    own->parity = oob->heard > oob->size ? own->partial_parity : own->parity ^ news->parity;
}

coll_gpu_status_t coll_gpu_oob_agree(coll_gpu_oob_t *oob, coll_gpu_agreement_t agreement[2])
{
    for (int i = 0; oob->heard == 0 && i < COLL_GPU_AGREEMENT_WORDS; i++) {
        agreement[0].holder[i] = oob->rank;
    }
    while (coll_gpu_oob_round_is_over(oob)) {
        if (oob->heard > 1) {
            merge(oob, &agreement[0], &agreement[1]);
        }
        coll_gpu_status_t status = coll_gpu_oob_status(oob);
        if (status != COLL_GPU_IN_PROGRESS) {
            return status;
        }
        coll_gpu_oob_begin_round(oob, &agreement[0], &agreement[1], sizeof *agreement);
    }
    return COLL_GPU_IN_PROGRESS;
}

coll_gpu_status_t coll_gpu_oob_allgather(coll_gpu_oob_t *oob, void *items, size_t item_bytes)
{
    while (coll_gpu_oob_round_is_over(oob)) {
        coll_gpu_status_t status = coll_gpu_oob_status(oob);
        if (status != COLL_GPU_IN_PROGRESS) {
            return status;
        }
        coll_gpu_oob_begin_round(oob, items, (char *)items + (size_t)oob->heard * item_bytes,
                                 coll_gpu_min(oob->heard, oob->size - oob->heard) * item_bytes);
    }
    return COLL_GPU_IN_PROGRESS;
}
