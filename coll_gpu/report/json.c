/*
 * The report as JSON. Its fields are a promise to users' scripts: add to them, but change none.
 */
#include "coll_gpu/report/rows.h"

#include <inttypes.h>
#include <string.h>

/* The bytes of the UTF-8 character that begins here, or 0 if none does. */
static int character_bytes(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int bytes = __builtin_clz(~((uint32_t)*text << 24));

    if (bytes < 2 || bytes > 4) {
        return bytes == 0;
    }
    uint32_t code = *text & 0x7fU >> bytes;
    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= least[bytes] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? bytes : 0;
}

/* A name can hold any bytes, and MPI may have cut it within a character. */
static void print_string(FILE *stream, const char *string)
{
    fputc('"', stream);
    for (const unsigned char *text = (const unsigned char *)string; *text != '\0';) {
        int bytes = character_bytes(text);

        if (bytes == 0 || *text < ' ' || *text == '"' || *text == '\\') {
            fprintf(stream, "\\u%04x", bytes == 0 ? 0xfffd : *text);
            text++;
        } else {
            fwrite(text, 1, (size_t)bytes, stream);
            text += bytes;
        }
    }
    fputc('"', stream);
}

/* What the tables show as a dash is null. */
static void print_word(FILE *stream, const char *field, const char *word)
{
    bool none = strcmp(word, "-") == 0;

    fprintf(stream, none ? ", \"%s\": null" : ", \"%s\": \"%s\"", field, word);
}

static void print_row(FILE *stream, const coll_gpu_row_t *row)
{
    char name[COLL_GPU_LONGEST_CALL_NAME];

    coll_gpu_call_name(row->key.collective, row->key.form, name);
    fputs("{\"communicator\": ", stream);
    print_string(stream, row->communicator);
    print_word(stream, "collective", name);
    print_word(stream, "bin", coll_gpu_bin_name(row->bin));
    print_word(stream, "algorithm", row->algorithm);
    print_word(stream, "path", coll_gpu_path_name(row->key.path));
    print_word(stream, "strategy", coll_gpu_strategy_names[row->key.strategy]);
    print_word(stream, "mapping", coll_gpu_mapping_names[row->key.mapping]);
    print_word(stream, "reason", coll_gpu_reason_words(row->key.reason));
    print_word(stream, "memory", coll_gpu_allocator_name(row->key.allocator));
    fprintf(stream, ", \"calls\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"time_ns\": %" PRIu64,
            row->totals.calls, row->totals.bytes, row->totals.nanoseconds);
    fprintf(stream,
            row->totals.watched_calls > 0 ? ", \"waiting_ns\": %" PRIu64 "}"
                                          : ", \"waiting_ns\": null}",
            row->totals.waiting_nanoseconds);
}

void coll_gpu_print_json(FILE *stream, const coll_gpu_rows_t *rows)
{
    fprintf(stream, "{\"format\": 1, \"rank\": %d, \"rows\": [", rows->world_rank);
    for (size_t i = 0; i < rows->count; i++) {
        fputs(i > 0 ? ",\n  " : "\n  ", stream);
        print_row(stream, &rows->row[i]);
    }
    fputs("\n]}\n", stream);
}
