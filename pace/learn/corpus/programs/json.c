/* Parses, searches and prints a JSON document. */
#include "inputs.h"

typedef struct Value { char kind, *key, *text; double number; struct Value **items; int count, room; } Value;
typedef struct { const char *at; int line; } Reader;
typedef struct { char *data; size_t length, room; } Buffer;

static void append(Buffer *out, const char *text, size_t length) {
    size_t room = out->room ? out->room : 64;
    while (room <= out->length + length) room *= 2;
    if (room != out->room && !(out->data = realloc(out->data, out->room = room))) abort();
    for (size_t i = 0; i < length; i++) out->data[out->length++] = text[i];
    out->data[out->length] = 0;
}

static void skip_space(Reader *in) {
    while (*in->at == ' ' || *in->at == '\n' || *in->at == '\t') in->line += *in->at++ == '\n';
}

static char *read_string(Reader *in) {
    const char *end = ++in->at;
    while (*end && *end != '"') end += *end == '\\' ? 2 : 1;
    char *text = allocate((size_t)(end - in->at), 1), *to = text;
    while (in->at < end) {
        if (*in->at == '\\') in->at++;
        *to++ = *in->at++;
    }
    in->at++;
    return text;
}

static double read_number(Reader *in) {
    double value = 0, place = 1;
    for (; *in->at >= '0' && *in->at <= '9'; in->at++) value = 10 * value + (*in->at - '0');
    if (*in->at == '.')
        for (in->at++; *in->at >= '0' && *in->at <= '9'; in->at++) value += (*in->at - '0') * (place /= 10);
    return value;
}

static void add(Value *parent, Value *item) {
    if (parent->count == parent->room) {
        parent->room = 2 * parent->room + 2;
        Value **items = allocate((size_t)parent->room, sizeof *items);
        for (int i = 0; i < parent->count; i++) items[i] = parent->items[i];
        free(parent->items);
        parent->items = items;
    }
    parent->items[parent->count++] = item;
}

static Value *read_value(Reader *in) {
    Value *value = allocate(1, sizeof *value);
    skip_space(in);
    value->kind = *in->at;
    if (value->kind == '"') {
        value->text = read_string(in);
    } else if (value->kind != '[' && value->kind != '{') {
        value->number = read_number(in);
    } else {
        for (in->at++;;) {
            char *key = NULL;
            skip_space(in);
            if (value->kind == '{') key = read_string(in), in->at++;
            add(value, read_value(in));
            value->items[value->count - 1]->key = key;
            skip_space(in);
            if (*in->at++ != ',') break;
        }
    }
    return value;
}

static void indent(Buffer *out, int depth) {
    append(out, "\n", 1);
    while (depth-- > 0) append(out, "  ", 2);
}

static void write_string(Buffer *out, const char *text) {
    append(out, "\"", 1);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') append(out, "\\", 1);
        append(out, text, 1);
    }
    append(out, "\"", 1);
}

static void write_value(Buffer *out, const Value *value, int depth) {
    char digits[32];
    if (value->key) write_string(out, value->key), append(out, ": ", 2);
    if (value->text) {
        write_string(out, value->text);
    } else if (!value->items) {
        append(out, digits, (size_t)snprintf(digits, sizeof digits, "%g", value->number));
    } else {
        for (int i = 0; i < value->count; i++) {
            append(out, i ? "," : &value->kind, 1);
            indent(out, depth + 1);
            write_value(out, value->items[i], depth + 1);
        }
        append(out, value->kind == '[' ? "]" : "}", 1);
    }
}

static const Value *member(const Value *object, const char *key) {
    for (int i = 0; i < object->count; i++)
        if (!strcmp(object->items[i]->key, key)) return object->items[i];
    return NULL;
}

static double total_price(const Value *orders) {
    double total = 0;
    for (int i = 0; i < orders->count; i++) {
        const Value *prices = member(orders->items[i], "prices");
        for (int j = 0; prices && j < prices->count; j++) total += prices->items[j]->number;
    }
    return total;
}

static void release(Value *value) {
    for (int i = value->count - 1; i >= 0; i--) release(value->items[i]);
    free(value->items), free(value->key), free(value->text), free(value);
}

int main(int argc, char **argv) {
    int orders = argument(argc, argv, 1, 400);
    char *text = allocate((size_t)orders, 256), *end = text, name[12];
    for (int i = 0; i < orders; i++) {
        spell(name, draw(900));
        end += sprintf(end, "%c\n {\"id\": %d, \"customer\": \"%s\", \"prices\": [1.5", i ? ',' : '[', i, name);
        for (uint32_t more = skewed(12); more > 0; more--) end += sprintf(end, ", %.2f", 300 * uniform());
        end += sprintf(end, "], \"place\": {\"x\": %.5f, \"y\": %.5f}}", uniform(), uniform());
    }
    strcpy(end, "]");
    Reader in = {text, 1};
    Buffer out = {NULL, 0, 0};
    Value *document = read_value(&in);
    write_value(&out, document, 0);
    printf("%zu %g\n", out.length, total_price(document));
    release(document);
    return 0;
}
