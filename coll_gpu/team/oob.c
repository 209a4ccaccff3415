#include "coll_gpu/team/oob.h"

static bool is_over(const coll_gpu_oob_t *oob)
{
    return oob->heard >= oob->size || oob->error != MPI_SUCCESS;
}

void coll_gpu_oob_begin_round(coll_gpu_oob_t *oob, const void *known, void *news, size_t bytes)
{
    MPI_Datatype type = coll_gpu_services.packed;

    if (news != NULL && !is_over(oob)) {
        oob->error = coll_gpu_services.receive(oob->comm, oob->channel, coll_gpu_oob_ahead(oob),
                                               news, bytes, type, &oob->request[oob->pending]);
        oob->pending += oob->error == MPI_SUCCESS;
    }
    if (known != NULL && !is_over(oob)) {
        oob->error = coll_gpu_services.send(oob->comm, oob->channel, coll_gpu_oob_behind(oob),
                                            known, bytes, type, &oob->request[oob->pending]);
        oob->pending += oob->error == MPI_SUCCESS;
    }
}

coll_gpu_status_t coll_gpu_oob_exchange(coll_gpu_oob_t *oob, void (*step)(coll_gpu_oob_t *, void *),
                                        void *data)
{
    do {
        for (; oob->pending > 0; oob->pending--) {
            if (!coll_gpu_services.request_test(&oob->request[oob->pending - 1], 0, &oob->error)) {
                return COLL_GPU_IN_PROGRESS;
            }
        }
        oob->heard = oob->heard == 0 ? 1 : 2 * oob->heard;
        step(oob, data);
    } while (!is_over(oob) || oob->pending > 0);
    oob->heard = 0;
    return oob->error == MPI_SUCCESS ? COLL_GPU_DONE : COLL_GPU_FAILED;
}

void coll_gpu_oob_abandon(coll_gpu_oob_t *oob)
{
    while (oob->pending > 0) {
        coll_gpu_services.request_free(&oob->request[--oob->pending]);
    }
}

/*
 * The last round may hear some ranks twice, which would cancel their parities. So the partial one
 * covers only the first `size % heard` ranks, and in the end those are all.
 */
static void merge(coll_gpu_oob_t *oob, void *agreement)
{
    coll_gpu_agreement_t *own = agreement;
    coll_gpu_agreement_t *news = own + 1;

    for (int i = 0; i < COLL_GPU_AGREEMENT_WORDS; i++) {
        if (oob->heard == 1) {
            own->holder[i] = oob->rank;
        } else if (news->greatest[i] > own->greatest[i]) {
            own->greatest[i] = news->greatest[i];
            own->holder[i] = news->holder[i];
        }
    }
    if ((oob->size & oob->heard / 2) != 0) {
        own->partial_parity = own->parity ^ news->partial_parity;
    }
    if (oob->heard > 1) {
        own->parity = oob->heard > oob->size ? own->partial_parity : own->parity ^ news->parity;
    }
    coll_gpu_oob_begin_round(oob, own, news, sizeof *own);
}

coll_gpu_status_t coll_gpu_oob_agree(coll_gpu_oob_t *oob, coll_gpu_agreement_t agreement[2])
{
    return coll_gpu_oob_exchange(oob, merge, agreement);
}
