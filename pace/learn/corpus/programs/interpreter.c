/* Compiles expressions with calls and local names to stack code, and runs it. */
#include "inputs.h"
#include <ctype.h>

enum { PUSH, LOAD, ADD, MULTIPLY, CALL, BIND, LEAVE, STOP };
typedef struct { int code, operand; } Instruction;
typedef struct Scope { char names[8][12]; int count, base; struct Scope *outer; } Scope;
typedef struct { const char *at; Instruction *code; int length, constant_count; double constants[256]; Scope *scope; } Compiler;
typedef struct { double *stack, *top, locals[256]; int used; } Machine;

static void emit(Compiler *c, int code, int operand) { c->code[c->length++] = (Instruction){code, operand}; }

static int accept(Compiler *c, char wanted) {
    while (*c->at == ' ') c->at++;
    return *c->at == wanted && c->at++;
}

static void read_name(Compiler *c, char *name) {
    while (isalpha((unsigned char)*c->at)) *name++ = *c->at++;
    *name = 0;
}

static int constant(Compiler *c, double value) {
    for (int k = 0; k < c->constant_count; k++)
        if (c->constants[k] == value) return k;
    c->constants[c->constant_count] = value;
    return c->constant_count++;
}

static int resolve(const Scope *scope, const char *name) {
    for (; scope != NULL; scope = scope->outer)
        for (int i = scope->count - 1; i >= 0; i--)
            if (strcmp(scope->names[i], name) == 0) return scope->base + i;
    return 0;
}

static void sum(Compiler *c);

static void block(Compiler *c) {
    Scope scope = {.outer = c->scope, .base = c->scope ? c->scope->base + c->scope->count : 0};
    c->scope = &scope;
    while (accept(c, '$')) {
        read_name(c, scope.names[scope.count]);
        sum(c);
        emit(c, BIND, scope.base + scope.count++);
    }
    accept(c, ':');
    sum(c);
    accept(c, '}');
    emit(c, LEAVE, scope.base);
    c->scope = scope.outer;
}

static void primary(Compiler *c) {
    char name[12];
    int number = 0;
    if (accept(c, '{')) {
        block(c);
    } else if (accept(c, '(')) {
        for (; !accept(c, ')'); number++) sum(c), accept(c, ',');
        emit(c, CALL, number);
    } else if (isdigit((unsigned char)*c->at)) {
        while (isdigit((unsigned char)*c->at)) number = 10 * number + *c->at++ - '0';
        emit(c, PUSH, constant(c, number));
    } else {
        read_name(c, name);
        emit(c, LOAD, resolve(c->scope, name));
    }
}

static void product(Compiler *c) {
    primary(c);
    while (accept(c, '*')) primary(c), emit(c, MULTIPLY, 0);
}

static void sum(Compiler *c) {
    product(c);
    while (accept(c, '+')) product(c), emit(c, ADD, 0);
}

static double greatest(const double *arguments, int count) {
    double best = arguments[0];
    for (int i = 1; i < count; i++)
        if (arguments[i] > best) best = arguments[i];
    return best;
}

static void leave(Machine *m, int level) {
    while (m->used > level) m->locals[--m->used] = 0;
}

static double execute(Machine *m, const Compiler *c) {
    const Instruction *next = c->code;
    for (;;) {
        Instruction now = *next++;
        switch (now.code) {
        case PUSH: *m->top++ = c->constants[now.operand]; break;
        case LOAD: *m->top++ = m->locals[now.operand]; break;
        case ADD: m->top--, m->top[-1] += *m->top; break;
        case MULTIPLY: m->top--, m->top[-1] *= *m->top; break;
        case CALL: m->top -= now.operand, *m->top = greatest(m->top, now.operand), m->top++; break;
        case BIND: m->locals[now.operand] = *--m->top, m->used = now.operand + 1; break;
        case LEAVE: leave(m, now.operand); break;
        default: return *--m->top;
        }
    }
}

static int stack_needed(const Compiler *c) {
    int height = 0, most = 0;
    for (int pc = 0; pc < c->length; pc++) {
        const Instruction *one = &c->code[pc];
        if (one->code == CALL) height -= one->operand - 1;
        else if (one->code != LEAVE) height += one->code <= LOAD ? 1 : -1;
        if (height > most) most = height;
    }
    return most;
}

static char *invent(char *out, int depth) {
    uint32_t kind = depth ? draw(6) : 4 + draw(2), parts = 1 + draw(3);
    if (kind >= 4) return out + (kind == 4 ? sprintf(out, "%u", skewed(200)) : spell(out, 30 + draw(4)));
    if (kind >= 2) return invent(strchr(strcpy(invent(out, depth - 1), kind == 2 ? " + " : " * "), 0), depth - 1);
    *out++ = kind ? '{' : '(';
    for (uint32_t i = 0; i < parts; i++) {
        if (kind) *out++ = '$', out += spell(out, 30 + i), *out++ = ' ';
        out = invent(out, depth - 1);
        *out++ = kind ? ' ' : ',';
    }
    if (kind) *out++ = ':', out = invent(out, depth - 1);
    return out + sprintf(out, kind ? "}" : ")");
}

int main(int argc, char **argv) {
    int scripts = argument(argc, argv, 1, 150);
    char *text = allocate(1 << 16, 1);
    Instruction *code = allocate(1 << 14, sizeof *code);
    double total = 0;
    while (scripts--) {
        Compiler compiler = {.at = text, .code = code};
        invent(text, 5);
        sum(&compiler);
        emit(&compiler, STOP, 0);
        Machine machine = {.stack = allocate((size_t)stack_needed(&compiler), sizeof(double))};
        machine.top = machine.stack;
        total += log1p(execute(&machine, &compiler));
        free(machine.stack);
    }
    printf("%g\n", total);
    return 0;
}
