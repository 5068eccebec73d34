/* A heap of objects with classes and fields, a call stack, and a collector that marks and sweeps. */
#include "inputs.h"
#include <stdarg.h>

typedef struct Class { const struct Class *base; int field_count; const char *fields[6]; } Class;
typedef struct Object { struct Object *next, *grey; const Class *class; int is_marked, size; struct Object **slots; } Object;
typedef struct Frame { struct Frame *caller; Object **base; } Frame;
typedef struct { Object *all, *grey, **stack, **top, **globals; Frame *frame; int global_count; size_t live, limit; } Heap;

static const Class SHAPE = {NULL, 2, {"x", "y"}}, BOX = {&SHAPE, 3, {"width", "height", "colour"}}, LABEL = {&BOX, 1, {"text"}};

static void shade(Heap *h, Object *o) {
    if (o && !o->is_marked) o->is_marked = 1, o->grey = h->grey, h->grey = o;
}

static void mark(Heap *h) {
    int i;
    Object **slot;
    for (i = 0; i < h->global_count; i++) shade(h, h->globals[i]);
    for (slot = h->stack; slot < h->top; slot++) shade(h, *slot);
    while (h->grey) {
        Object *o = h->grey;
        h->grey = o->grey;
        for (i = 0; i < o->size; i++) shade(h, o->slots[i]);
    }
}

static void sweep(Heap *h) {
    Object **link = &h->all;
    while (*link != NULL) {
        Object *o = *link;
        if (o->is_marked) o->is_marked = 0, link = &o->next;
        else *link = o->next, h->live--, free(o->slots), free(o);
    }
    h->limit = 2 * h->live + 200;
}

static int size_of(const Class *class) {
    int size = 0;
    for (; class; class = class->base) size += class->field_count;
    return size;
}

static void create(Heap *h, const Class *class) {
    if (h->live++ > h->limit) mark(h), sweep(h);
    Object *o = allocate(1, sizeof *o);
    *o = (Object){h->all, NULL, class, 0, size_of(class), allocate((size_t)size_of(class), sizeof o)};
    *h->top++ = h->all = o;
}

static Object **field(Object *o, const char *name) {
    const Class *class = o->class;
    while (class) {
        int i;
        for (i = 0; i < class->field_count; i++)
            if (strcmp(class->fields[i], name) == 0) return &o->slots[size_of(class->base) + i];
        class = class->base;
    }
    return NULL;
}

static void set_fields(Object *o, Object *value, int count, ...) {
    va_list names;
    va_start(names, count);
    while (count--) {
        Object **place = field(o, va_arg(names, const char *));
        if (place) *place = value;
    }
    va_end(names);
}

static void push_empty(Heap *h, int given, int wanted) {
    for (; given < wanted; given++) *h->top++ = NULL;
}

static void duplicate(Heap *h, int count) {
    int i;
    for (i = 0; i < count; i++) h->top[i] = h->top[i - count];
    h->top += count;
}

static void give_back(Heap *h, Object **to, int results) {
    Object **from = h->top - results;
    while (from < h->top) *to++ = *from++;
    h->top = to;
}

static size_t format(char *out, const char *pattern, int value) {
    size_t length = 0;
    const char *mark;
    while ((mark = strchr(pattern, '%')) != NULL) {
        length += (size_t)sprintf(out + length, "%.*s%d", (int)(mark - pattern), pattern, value);
        pattern = mark + 1;
    }
    return length;
}

static size_t backtrace(const Heap *h) {
    char line[64];
    size_t length = 0;
    const Frame *frame;
    for (frame = h->frame; frame != NULL; frame = frame->caller) length += format(line, "frame at % (%)", (int)(frame->base - h->stack));
    return length;
}

static size_t call(Heap *h, int arguments, int depth) {
    Frame frame = {h->frame, h->top - arguments};
    size_t written = 0;
    uint32_t statements = 1 + draw(4);
    h->frame = &frame;
    push_empty(h, arguments, 3);
    while (statements--) {
        create(h, draw(2) ? &BOX : &LABEL);
        set_fields(h->top[-1], frame.base[0], 2, "y", draw(2) ? "text" : "colour");
        if (!draw(20)) h->globals[draw((uint32_t)h->global_count)] = h->top[-1];
        if (!draw(100)) written += backtrace(h);
        if (depth && draw(2)) {
            int count = 1 + (int)draw(3);
            duplicate(h, count);
            written += call(h, count, depth - 1);
        }
    }
    give_back(h, frame.base, (int)draw(3));
    h->frame = frame.caller;
    return written;
}

int main(int argc, char **argv) {
    int calls = argument(argc, argv, 1, 120), i;
    Heap heap = {.stack = allocate(4096, sizeof(Object *)), .global_count = argument(argc, argv, 2, 40)};
    size_t written = 0;
    heap.globals = allocate((size_t)heap.global_count, sizeof(Object *));
    for (i = 0; i < calls; i++) heap.top = heap.stack, written += call(&heap, 0, 9);
    printf("%zu %zu\n", heap.live, written);
    return 0;
}
