/*
 * What the engine must know of other processes before it can talk to them. A process that runs the
 * component puts its card in Open MPI's modex; one with no card has opted out of everything.
 *
 * A process of another priority counts as having none, since it may be outranked, and would then
 * never see the calls. It thinks the same of this one, so all ranks of a communicator with both
 * find a card missing.
 */
#include "mca/coll_gpu.h"

#include <ompi/proc/proc.h>
#include <opal/class/opal_hash_table.h>

#include "coll_gpu/team/directory.h"

#define KEY "coll.gpu.card"

typedef struct entry {
    coll_gpu_card_t card;
    int priority;
} entry_t;

static entry_t own;
/* By process name, under the engine's lock. NULL is kept too: to find that may take seconds. */
static opal_hash_table_t *cards;

/* A component that is turned off says so, which spares the others a wait. */
void mca_coll_gpu_publish_card(void)
{
    own.priority = mca_coll_gpu_priority;
    if (own.priority >= 0) {
        coll_gpu_directory_make_card(&own.card);
    }
    mca_coll_gpu_modex_send(KEY, &own, sizeof own);
    cards = OBJ_NEW(opal_hash_table_t);
    opal_hash_table_init(cards, 64);
}

static uint64_t word_of(opal_process_name_t name)
{
    return (uint64_t)name.jobid << 32 | name.vpid;
}

/*
 * Whether this node's server has all that the process has put. A process gives that to its server
 * before the fence of MPI_Init, which only an asynchronous modex that collects nothing leaves out.
 * What comes from another node may be missing here even after a fence that collects.
 */
static bool has_committed_here(opal_process_name_t name)
{
    const opal_proc_t *process = ompi_proc_lookup(name);

    return name.jobid == OPAL_PROC_MY_NAME.jobid && process != NULL &&
           OPAL_PROC_ON_LOCAL_NODE(process->proc_flags) &&
           (!opal_pmix_base_async_modex || opal_pmix_collect_all_data);
}

const coll_gpu_card_t *mca_coll_gpu_card(mca_coll_gpu_module_t *module, int peer)
{
    opal_process_name_t name = ompi_group_get_proc_name(module->comm->c_remote_group, peer);
    void *known = &own;

    if (word_of(name) != word_of(OPAL_PROC_MY_NAME) &&
        opal_hash_table_get_value_uint64(cards, word_of(name), &known) != OPAL_SUCCESS) {
        known = mca_coll_gpu_modex_recv(KEY, name, sizeof own, has_committed_here(name));
        opal_hash_table_set_value_uint64(cards, word_of(name), known);
    }
    const entry_t *entry = known;
    return entry != NULL && entry->priority == own.priority ? &entry->card : NULL;
}

void mca_coll_gpu_forget_cards(void)
{
    uint64_t name = 0;
    void *entry = NULL;

    OPAL_HASH_TABLE_FOREACH(name, uint64, entry, cards)
    {
        free(entry);
    }
    OBJ_RELEASE(cards);
}

/* By the launcher's count of the job's processes here, which is the same on each of them. */
bool mca_coll_gpu_surely_on_one_node(mca_coll_gpu_module_t *module)
{
    ompi_group_t *group = module->comm->c_local_group;
    bool surely = !mca_coll_gpu_has_topology &&
                  (int)opal_process_info.num_local_peers + 1 == ompi_proc_world_size();

    for (int rank = 0; surely && rank < ompi_group_size(group); rank++) {
        surely = ompi_group_get_proc_name(group, rank).jobid == OPAL_PROC_MY_NAME.jobid;
    }
    return surely;
}

/* A context id alone may come again for other ranks, while one of the former still has it. */
uint64_t mca_coll_gpu_key(mca_coll_gpu_module_t *module)
{
    ompi_communicator_t *comm = module->comm;
    uint64_t key = coll_gpu_hash(&comm->c_contextid, sizeof comm->c_contextid, 0);

    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        uint64_t name = word_of(ompi_group_get_proc_name(comm->c_local_group, rank));

        key = coll_gpu_hash(&name, sizeof name, key);
    }
    return key;
}
