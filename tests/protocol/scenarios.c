/*
 * The scenarios. Each is short, since every order of its atomic operations is tried.
 */
#include "coll_gpu/team/ring.h"
#include "scenario.h"

#define NONBLOCKING .form = COLL_GPU_NONBLOCKING
#define TICKS .ticks = true
#define BANKED .path = COLL_GPU_PATH_BANKED
#define CONCURRENT .pooled = ALL_RANKS, .path = COLL_GPU_PATH_CONCURRENT
#define CHANNELS .mps = true, .channels = true
#define STAGED .path = COLL_GPU_PATH_STAGED

/* clang-format off */
/* A communicator that has had its bootstrap, in its first nonblocking call. */
#define WARM(index) \
    {CREATE, index, .prelude = IN_PRELUDE}, {ALLREDUCE, index, NONBLOCKING, .prelude = IN_PRELUDE}
#define COLD {CREATE, .prelude = IN_PRELUDE}

const scenario_t scenarios[] = {
    /* The ring. The third blocking call has the slot of the first. */
    {"serial", 3, .calls = {WARM(0), {ALLREDUCE}, {BCAST}, {ALLREDUCE}}},
    {"reuse", 3, .calls = {WARM(0), {ALLREDUCE, NONBLOCKING}, {BCAST, NONBLOCKING}}},
    /* A rank that has opted out of the second has not seen that the others have left the first. */
    {"far-ahead", 3,
     .calls = {WARM(0), {ALLREDUCE}, {BCAST, .on_host = ALL_RANKS, STAGED}, {ALLREDUCE}}},
    /* A rank's opt-out of one call is seen before its descriptor of the call before. */
    {"opt-outs", 3, .calls = {WARM(0), {BCAST}, {BCAST, .on_host = RANK(1), STAGED},
                              {BCAST, .on_host = RANK(0) | RANK(2), STAGED}}},
    /* A later call ends first, and a third wants the slot. */
    {"overlap", 3,
     .calls = {WARM(0), {BCAST, NONBLOCKING, .prelude = STARTS_IN_PRELUDE},
               {BCAST, NONBLOCKING, .overlaps = ALL_RANKS, .on_host = ALL_RANKS, STAGED},
               {BCAST, NONBLOCKING, .overlaps = ALL_RANKS}}},
    /* The first sequences after the wrap meet untouched memory. */
    {"wrap", 3, .calls = {WARM(0), {SKIP, .number = 2 * COLL_GPU_EPOCH - 1}, {BCAST}, {BCAST}}},
    /* Every word that the last call looks at was written a whole wrap before. */
    {"stale", 3, .calls = {WARM(0), {SKIP, NONBLOCKING, .number = COLL_GPU_EPOCH},
                           {ALLREDUCE, NONBLOCKING}}},

    /* The election. */
    {"leader", 3,
     .calls = {WARM(0), {ALLREDUCE, TICKS, .leaders = RANK(1), .busy = RANK(1) | RANK(2)}}},
    {"two-leaders", 3, .calls = {WARM(0), {ALLREDUCE, TICKS, .leaders = RANK(0) | RANK(2)}}},
    {"early", 3, .mps = true,
     .calls = {WARM(0), {ALLREDUCE, TICKS, .eager = ALL_RANKS, .leaders = RANK(1)}}},
    {"early-and-new", 3, .mps = true,
     .calls = {WARM(0),
               {ALLREDUCE, TICKS, .eager = ALL_RANKS, .leaders = RANK(1), .renewing = RANK(2)}}},
    /* Rank 0's block may be too long for an early launch. It then leads without a claim. */
    {"early-and-leader", 2, .mps = true,
     .calls = {WARM(0), {ALLREDUCE, TICKS, .eager = RANK(1), .leaders = RANK(0)}}},
    {"late", 3, .calls = {WARM(0), {ALLREDUCE, TICKS, .late = RANK(2)}}},
    {"claims", 3, .calls = {WARM(0), {ALLREDUCE, NONBLOCKING, TICKS, .leaders = RANK(1)}}},
    {"eviction", 3, .calls = {WARM(0), {ALLREDUCE, .evicting = ALL_RANKS}}},

    /* Calls that are called off, or fail. */
    {"reasons", 3, .gpu = {0, 1, 2},
     .calls = {WARM(0), {ALLREDUCE, NONBLOCKING, .more_units = 2, .no_ipc = RANK(0),
                         .starved = RANK(1), STAGED}}},
    {"balking", 3, .calls = {WARM(0), {ALLREDUCE, NONBLOCKING, TICKS, .starved = RANK(2),
                                       .may_stage = ALL_RANKS}}},
    {"no-ipc", 3, .calls = {WARM(0), {BCAST, .no_ipc = ALL_RANKS, BANKED}}},
    {"failure", 3, .gpu = {0, 1, 1},
     .calls = {WARM(0), {ALLREDUCE, .more_units = 1, .failing = RANK(1), .fails = true}}},

    /* Several partitions. An executor may run stages ahead of a rank that awaits it. */
    {"stages", 3, .gpu = {0, 1, 1}, .calls = {WARM(0), {ALLREDUCE, .more_units = 1}}},
    /* Two windows of two stages. Rank 1 is ready before it has the bank that rank 2 sums into. */
    {"sums", 3, .gpu = {0, 1, 1},
     .calls = {WARM(0), {REDUCE, .more_units = 2, .leaders = RANK(2)}}},
    {"fallback", 3, .gpu = {0, 1, 2},
     .calls = {WARM(0), {ALLREDUCE, .more_units = 2, .starved = RANK(2), STAGED}}},

    /* Banks: rounds on both sides of their wrap, and two communicators that want the same banks. */
    {"rounds", 3, .mps = true,
     .calls = {WARM(0), {ALLREDUCE, .more_units = 1, .pooled = RANK(1) | RANK(2), BANKED}}},
    {"round-wrap", 3, .mps = true, .is_long = true,
     .calls = {WARM(0), {ALLREDUCE, .prelude = IN_PRELUDE, .more_units = UINT16_MAX + 1,
                         .pooled = RANK(1), BANKED}}},
    {"pulling", 3, .mps = true,
     .calls = {WARM(0), {ALLREDUCE, .pooled = ALL_RANKS, BANKED}}},
    {"host-banks", 3,
     .calls = {WARM(0), {BCAST, .prelude = IN_PRELUDE, .no_ipc = ALL_RANKS, BANKED},
               {BCAST, .more_units = 2, BANKED}}},
    {"banks", 3, .mps = true,
     .calls = {WARM(0), WARM(1),
               {BCAST, 0, NONBLOCKING, .prelude = STARTS_IN_PRELUDE,
                .pooled = RANK(0) | RANK(1), BANKED},
               {BCAST, 1, NONBLOCKING, .prelude = STARTS_IN_PRELUDE, .overlaps = ALL_RANKS,
                .pooled = RANK(0) | RANK(1), BANKED}}},

    /* Concurrent kernels. Whatever becomes of a call, the next finds the channels fit for use. */
    {"pauses", 3, CHANNELS, .calls = {WARM(0), {ALLREDUCE, CONCURRENT}}},
    {"epochs", 2, CHANNELS,
     .calls = {WARM(0), {ALLREDUCE, .busy = RANK(1), CONCURRENT}, {BCAST, CONCURRENT},
               {ALLREDUCE, CONCURRENT}}},
    {"refusal", 2, CHANNELS,
     .calls = {WARM(0), {ALLREDUCE, .pooled = ALL_RANKS, .starved = RANK(1), STAGED},
               {ALLREDUCE, CONCURRENT}}},
    {"no-channels", 2, CHANNELS,
     .calls = {WARM(0), {ALLREDUCE, .pooled = ALL_RANKS, .no_ipc = RANK(1), BANKED}}},
    {"pcie", 2, .gpu = {0, 1}, .channels = true,
     .calls = {WARM(0), {ALLREDUCE, .on_pcie = ALL_RANKS, .path = COLL_GPU_PATH_CONCURRENT},
               {BCAST, NONBLOCKING, .on_pcie = ALL_RANKS, BANKED}}},
    {"no-launch", 2, CHANNELS,
     .calls = {WARM(0), {ALLREDUCE, .pooled = ALL_RANKS, .failing = RANK(1), .fails = true},
               {ALLREDUCE, CONCURRENT}}},
    {"aborted-kernels", 2, CHANNELS,
     .calls = {WARM(0), WARM(1), {ALLREDUCE, CONCURRENT, .may_fail = true},
               {ABORT, .overlaps = RANK(1), .failing = RANK(1), .fails = true},
               {ALLREDUCE, 1, CONCURRENT}}},
    /* As two threads would. */
    {"shared-channels", 2, CHANNELS,
     .calls = {WARM(0), WARM(1), {ALLREDUCE, 0, CONCURRENT},
               {ALLREDUCE, 1, .overlaps = ALL_RANKS, CONCURRENT}}},

    /* The pairwise protocol. With four ranks, two can borrow from one. */
    {"pushes", 3, .pairwise = true, .calls = {WARM(0), {BCAST}, {BCAST}}},
    {"messages", 3, .pairwise = true,
     .calls = {WARM(0), {BCAST, .on_host = RANK(1), .no_ipc = RANK(0), STAGED}}},
    {"loans", 4, .pairwise = true, .gpu = {0, 1, 1, 1},
     .calls = {WARM(0), {BCAST, .more_units = 1}}},

    /* A rank aborts the team whenever its call waits. */
    {"abort", 3, .calls = {WARM(0), {ALLREDUCE, .may_fail = true},
                           {ABORT, .overlaps = RANK(1), .failing = RANK(1), .fails = true}}},
    {"two-aborts", 3, .calls = {WARM(0), {ABORT, .failing = RANK(0) | RANK(2), .fails = true}}},

    /* The bootstrap. */
    {"join", 3, .calls = {{CREATE}, {BCAST}}},
    /* Rank 1 opts out while the others join, and then joins them in the next call. */
    {"join-or-not", 3, .calls = {COLD, {BCAST, .on_host = RANK(1), STAGED}, {BCAST}}},
    /* A rank that has joined, and has left the call, opts out of the next. */
    {"join-and-leave", 3, .pairwise = true,
     .calls = {COLD, {BCAST}, {ALLREDUCE, .on_host = ALL_RANKS, STAGED}}},
    {"no-segment", 3, .no_segment = RANK(2), .calls = {COLD, {BCAST, STAGED}}},
    {"settings", 3, .other_settings = RANK(2), .calls = {COLD, {BCAST, .fails = true}}},
    /* The listings of the first communicator say that all have opted out. */
    {"generations", 3, .calls = {COLD, {BCAST, .prelude = IN_PRELUDE, .on_host = ALL_RANKS, STAGED},
                                 {FREE}, {CREATE}, {BCAST}}},

    /* A neighborhood's team, which lacks rank 0: its bootstrap, its slots and its pulled banks. */
    {"absent-join", 4, .calls = {COLD, {SPREAD}}},
    {"absent-opt-out", 4, .calls = {COLD, {SPREAD, .on_host = RANK(3), STAGED}}},
    {"absent-reuse", 4, .mps = true,
     .calls = {COLD, {SPREAD, NONBLOCKING, .prelude = IN_PRELUDE}, {SPREAD, NONBLOCKING},
               {SPREAD, NONBLOCKING, .pooled = ALL_RANKS, BANKED}}},

    {"persistent", 3, .calls = {WARM(0), {BCAST, .form = COLL_GPU_PERSISTENT}}},
    {0}};
/* clang-format on */
