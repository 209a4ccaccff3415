/*
 * A model of a large allreduce's time on many nodes of 8 GPUs. The real pipeline runs the real
 * plans, on a clock of its own. Each GPU has a network card, so it follows the first leader of each
 * node, and takes the other seven to do likewise. Switches are never the limit.
 */
#include "coll_gpu/exec/pipeline.h"
#include "tests/unit/cluster.h"
#include "tests/unit/expect.h"

#include <math.h>
#include <sys/queue.h>

/* In bytes a microsecond, and each way: 400 Gb/s, an H100's NVLink, and its memory. */
#define CARD_RATE 50e3
#define LINK_RATE 450e3
#define MEMORY_RATE 3000e3
/* In microseconds. A launch is seen to end this much later than its work alone would. */
#define LATENCY 3.0
#define LAUNCH 9.0

#define BYTES (256 * MIB)
#define BANK (44 * MIB)

/* A message's end, or a launch. */
typedef struct pending {
    TAILQ_ENTRY(pending) link;
    int from;
    int channel;
    bool incoming;
    double done_at;
} pending_t;

typedef struct node {
    coll_gpu_pipeline_t pipeline;
    coll_gpu_executor_t executor;
    coll_gpu_members_t members;
    coll_gpu_call_t call;
    const coll_gpu_buffer_layout_t *layout[GPUS];
    coll_gpu_staging_t staging[COLL_GPU_DEVICE_SCRATCH + 1];
    TAILQ_HEAD(, pending) unmatched; /* of the messages to it */
    int sending;
    int receiving;
    double runs_until;
    double wakes_at;
    bool done;
} node_t;

/* A message on the wire. */
typedef struct flow {
    node_t *from;
    node_t *to;
    pending_t *end[2];
    double bytes; /* that are left */
} flow_t;

static flow_t *flows;
static size_t flow_count;
static size_t flow_capacity;
static node_t *nodes;
static node_t *own;
static double now;

static pending_t *create(pending_t value)
{
    pending_t *pending = malloc(sizeof *pending);

    EXPECT(pending != NULL);
    *pending = value;
    return pending;
}

static bool is_done(const pending_t *pending)
{
    if (pending->done_at > now) {
        own->wakes_at = fmin(own->wakes_at, pending->done_at);
    }
    return pending->done_at <= now;
}

/* For a microsecond. Each card shares its rate evenly among its messages, each way. */
static void carry_flows(void)
{
    for (flow_t *flow = flows; flow < flows + flow_count; flow++) {
        flow->bytes -= CARD_RATE / (double)coll_gpu_max(flow->from->sending, flow->to->receiving);
    }
    for (size_t i = flow_count; i-- > 0;) {
        flow_t *flow = &flows[i];

        if (flow->bytes <= 0) {
            flow->end[0]->done_at = flow->end[1]->done_at = now + 1 + LATENCY;
            flow->from->wakes_at = fmin(flow->from->wakes_at, now + 1 + LATENCY);
            flow->to->wakes_at = fmin(flow->to->wakes_at, now + 1 + LATENCY);
            flow->from->sending--;
            flow->to->receiving--;
            *flow = flows[--flow_count];
        }
    }
}

/* A message sets out when both ends have posted it. */
static int post(node_t *from, node_t *to, int channel, size_t bytes, MPI_Request *request)
{
    pending_t *mine = create((pending_t){.from = (int)(from - nodes),
                                         .channel = channel,
                                         .incoming = to == own,
                                         .done_at = INFINITY});
    pending_t *match = NULL;

    *request = (MPI_Request)mine;
    TAILQ_FOREACH(match, &to->unmatched, link)
    {
        if (match->from == mine->from && match->channel == channel &&
            match->incoming != mine->incoming) {
            EXPECT((flows = coll_gpu_grow(flows, flow_count, sizeof *flows, &flow_capacity)));
            flows[flow_count++] = (flow_t){from, to, {mine, match}, (double)bytes};
            from->sending++;
            to->receiving++;
            TAILQ_REMOVE(&to->unmatched, match, link);
            return MPI_SUCCESS;
        }
    }
    TAILQ_INSERT_TAIL(&to->unmatched, mine, link);
    return MPI_SUCCESS;
}

static int send_message(coll_gpu_comm_t *comm, int channel, int peer, const void *data,
                        size_t count, MPI_Datatype type, MPI_Request *request)
{
    (void)comm, (void)data, (void)type;
    return post(own, &nodes[peer], channel, count, request);
}

static int receive_message(coll_gpu_comm_t *comm, int channel, int peer, void *data, size_t count,
                           MPI_Datatype type, MPI_Request *request)
{
    (void)comm, (void)data, (void)type;
    return post(&nodes[peer], own, channel, count, request);
}

static bool test_request(MPI_Request *request, size_t least, int *error)
{
    bool done = is_done((pending_t *)*request);

    (void)least;
    *error = MPI_SUCCESS;
    if (done) {
        free(*request);
    }
    return done;
}

/* The linker puts these in place of the pool and the GPU. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define FAKE(name) __typeof__(coll_gpu_##name) __wrap_coll_gpu_##name
FAKE(pool_find);
FAKE(executor_encode);
FAKE(launch_end);
FAKE(event_record);
FAKE(event_query);
FAKE(event_release);

coll_gpu_reason_t __wrap_coll_gpu_pool_find(coll_gpu_purpose_t purpose, coll_gpu_context_t *context,
                                            uint64_t bytes, coll_gpu_staging_t **staging)
{
    *staging = &own->staging[purpose];
    **staging = (coll_gpu_staging_t){.purpose = purpose, .context = context, .bytes = bytes};
    return COLL_GPU_NO_REASON;
}

/* Launches run one after another. */
void __wrap_coll_gpu_executor_encode(coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan,
                                     int stage)
{
    double bytes[2] = {0}; /* in its own memory, and over its link */

    for (const coll_gpu_move_t *move = plan->move; move < plan->move + plan->moves; move++) {
        for (int i = 0; move->stage == stage && i < move->sources + move->targets; i++) {
            bytes[plan->ref[move->first_ref + i].rank != 0] += (double)move->bytes;
        }
    }
    double time = fmax(bytes[0] / MEMORY_RATE, bytes[1] / LINK_RATE);
    executor->launch.queued = time > 0;
    own->runs_until = fmax(now, own->runs_until) + time;
}

coll_gpu_status_t __wrap_coll_gpu_launch_end(coll_gpu_launch_t *launch,
                                             const coll_gpu_signal_t *flag, uint64_t sequence)
{
    (void)flag, (void)sequence;
    return launch->result;
}

coll_gpu_status_t __wrap_coll_gpu_event_record(coll_gpu_context_t *context,
                                               coll_gpu_stream_t stream, coll_gpu_event_t *event)
{
    (void)context, (void)stream;
    *event = (coll_gpu_event_t)create((pending_t){.done_at = own->runs_until + LAUNCH});
    return COLL_GPU_DONE;
}

coll_gpu_status_t __wrap_coll_gpu_event_query(coll_gpu_event_t event)
{
    return is_done((pending_t *)event) ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}

void __wrap_coll_gpu_event_release(coll_gpu_context_t *context, coll_gpu_event_t *event)
{
    (void)context;
    free(*event);
    *event = NULL;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void begin(int index)
{
    static coll_gpu_context_t context;

    own = &nodes[index];
    own->members.rank = topology.leaders[index].rank[0];
    own->call.members = &own->members;
    own->pipeline = (coll_gpu_pipeline_t){
        .call = &own->call,
        .route = cluster_route(&coll_gpu_network_allreduce, index, BYTES, own->layout),
        .executor = &own->executor,
        .context = &context,
        .bank_bytes = BANK,
        .holder = own,
        .depth = COLL_GPU_PIPELINE_DEPTH};
    TAILQ_INIT(&own->unmatched);
    EXPECT(own->members.rank == index && coll_gpu_executor_init(&own->executor, GPUS));
    EXPECT(coll_gpu_pipeline_prepare(&own->pipeline, true, false) == COLL_GPU_DONE);
    coll_gpu_pipeline_begin(&own->pipeline, BYTES);
}

/* Until it waits for something. */
static void poll_node(void)
{
    uint64_t ended = 0;

    own->wakes_at = INFINITY;
    do {
        ended = own->pipeline.ended;
        own->done = coll_gpu_pipeline_advance(&own->pipeline) == COLL_GPU_DONE;
    } while (!own->done && own->pipeline.ended != ended);
}

/* The call begins with its agreement. */
static void test_allreduce(int count)
{
    CASE("%d nodes", count);
    cluster_build(count, GPUS, GPUS);
    EXPECT((nodes = calloc(count, sizeof *nodes)) != NULL);
    for (int index = 0; index < count; index++) {
        begin(index);
    }
    double bound = 2.0 * (count - 1) / count * (double)BYTES / GPUS / CARD_RATE;
    now = LATENCY * ceil(log2(topology.ranks));
    for (int left = count; left > 0;) {
        for (own = nodes; own < nodes + count; own++) {
            if (!own->done && own->wakes_at <= now) {
                poll_node();
                left -= own->done;
            }
        }
        carry_flows();
        now++;
        EXPECT(now < 10 * bound);
    }
    printf("%4d nodes: %.0f us, %.2f times the network's bound\n", count, now, now / bound);
    EXPECT(bound <= now && now <= 1.3 * bound);
    for (own = nodes; own < nodes + count; own++) {
        coll_gpu_pipeline_release(&own->pipeline);
        coll_gpu_executor_release(&own->executor);
    }
    free(nodes);
}

int main(void)
{
    static const int counts[] = {4, 16, 17, 64, 100, 1024};

    coll_gpu_services.send = send_message;
    coll_gpu_services.receive = receive_message;
    coll_gpu_services.request_test = test_request;
    for (size_t i = 0; i < COLL_GPU_LENGTH(counts); i++) {
        test_allreduce(counts[i]);
    }
    return EXIT_SUCCESS;
}
