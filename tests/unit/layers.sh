#!/usr/bin/env bash
# scripts/check-layers passes a toy component, and fails it for each breach, under that rule's name.
set -euo pipefail

check=$(realpath "$(dirname "$0")/../../scripts/check-layers")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "SKIPPED: scripts/check-layers needs Python 3.10"
    exit 77
fi

fail() {
    echo "FAILED: $*"
    exit 1
}

# add FILE LINE...: a C file is compiled too.
add() {
    local objects
    objects=build/$(dirname "$1")/.libs
    mkdir -p "$(dirname "$1")" "$objects"
    printf '%s\n' "${@:2}" >>"$1"
    [[ $1 != *.c ]] || cc -I. -c "$1" -o "$objects/libengine_la-$(basename "$1" .c).o"
}

# breach RULES MESSAGE COMMAND...: after the command, in a copy of the toy, just those rules fail.
breach() (
    local output
    rm -rf "$scratch/copy"
    cp -a "$scratch/toy" "$scratch/copy"
    cd "$scratch/copy"
    "${@:3}"
    ! output=$("$check" --source .) || fail "this has passed: ${*:3}"
    echo "$output"
    [ "$(cut -d ' ' -f 1 <<<"$output" | tr -d '[]' | uniq | xargs)" = "$1" ] ||
        fail "the rules should be: $1"
    [[ $output == *"$2"* ]] || fail "it should say: $2"
)

mkdir "$scratch/toy"
cd "$scratch/toy"
add coll_gpu/util.h ''
add coll_gpu/device/driver.h '#include <cuda.h>' 'CUresult result = cuInit(CU_NONE);'
add coll_gpu/settings.h '#include "coll_gpu/call/call.h"'
add coll_gpu/call/call.h '#include "coll_gpu/settings.h"' '#include "coll_gpu/util.h"'
add bcast/bcast.h '#include "coll_gpu/call/call.h"' '#include <mpi.h>'
add bcast/bcast.c 'int bcast;'
add coll_gpu/memory/pool.h '/* A CUstream, and' '#include <ompi/op/op.h> */ // or cuInit' \
    'const char *text = "CUDA has \"failed\" in cuInit";'
add coll_gpu/task/task.h ''
add coll_gpu/proto/one/one.h '#include "coll_gpu/task/task.h"'
add coll_gpu/proto/two/two.h ''
add coll_gpu/engine/run.h ''
add mca/glue.h '#include <ompi/op/op.h>' '#include "coll_gpu/engine/run.h"' '#include "bcast/bcast.h"'
add tests/expect.h ''
add coll_gpu/proto/one/one.c '#include "one.h"' 'void step(void) {}'
add coll_gpu/engine/select.c '#include "coll_gpu/proto/one/one.h"' 'void step(void);' \
    'void choose(void) { step(); }'
add coll_gpu/engine/run.c 'int runs;' 'void choose(void);' 'void run(void) { choose(); }'
# Data that is used from below makes no cycle.
add coll_gpu/engine/select.c 'extern int runs;' 'int count(void) { return runs; }'
"$check" --source .

breach includes 'pool.h:4: includes coll_gpu/task/task.h, which is above it' \
    add coll_gpu/memory/pool.h '#include "coll_gpu/task/task.h"'
breach includes 'includes coll_gpu/task/task.h, which is above it' \
    add coll_gpu/memory/pool.h '#include "../task/task.h"'
breach includes 'includes bcast/bcast.h, which is above it' \
    add coll_gpu/settings.h '# include <bcast/bcast.h>'
breach includes 'includes coll_gpu/memory/pool.h, which is above it' \
    add bcast/bcast.h '#include "coll_gpu/memory/pool.h"'
breach includes 'includes tests/expect.h, which is in no layer' \
    add mca/glue.h '#include "tests/expect.h"'
breach includes 'coll_gpu/misc/misc.h: has no place' add coll_gpu/misc/misc.h ''

for file in coll_gpu/proto/one/one.h coll_gpu/engine/run.h mca/glue.h; do
    breach protocols 'only coll_gpu/engine/select.c may include a protocol' \
        add "$file" '#include "coll_gpu/proto/two/two.h"'
done
breach 'includes protocols' 'no protocol may include the engine' \
    add coll_gpu/proto/two/two.h '#include "coll_gpu/engine/run.h"'

for header in ompi/op/op.h opal/util/proc.h ompi_config.h; do
    breach open-mpi "includes $header outside mca/" add coll_gpu/engine/run.h "#include <$header>"
done

for name in CUstream CUDA_SUCCESS CU_MEMORYTYPE_HOST cuInit cudaMalloc coll_gpu_cuda; do
    breach cuda "pool.h:4: names $name outside" add coll_gpu/memory/pool.h "use($name);"
done
breach cuda 'names cuda.h outside' add mca/glue.h '#include <cuda.h>'
breach cuda 'names cuInit outside' add bcast/bcast.h 'dlsym(driver, "cuInit");'

breach cycles 'run.c: calls choose in coll_gpu/engine/select.c, which calls run in' \
    add coll_gpu/engine/select.c 'void run(void);' 'void again(void) { run(); }'
breach cycles 'which calls step in coll_gpu/proto/one/one.c, which calls run in' \
    add coll_gpu/proto/one/one.c 'void run(void);' 'void again(void) { run(); }'
breach cycles 'run.c: has no up-to-date object file' \
    rm build/coll_gpu/engine/.libs/libengine_la-run.o
breach cycles 'run.c: has no up-to-date object file' touch -d tomorrow coll_gpu/engine/run.c
