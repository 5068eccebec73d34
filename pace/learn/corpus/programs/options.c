/* Reads a command line and a configuration file, and resolves paths. */
#include "inputs.h"
#include <ctype.h>

typedef struct { const char *name; char letter; int takes_value; const char *value; } Option;
typedef struct Setting { char *key, *value; struct Setting *next; } Setting;
typedef struct Section { char *name; Setting *settings; struct Section *next; } Section;
typedef struct { const char **folders; int count; } SearchPath;

static Option options[] = {
    {"verbose", 'v', 0, 0}, {"quiet", 'q', 0, 0}, {"output", 'o', 1, 0}, {"jobs", 'j', 1, 0}, {"force", 'f', 0, 0},
    {"include", 'I', 1, 0}, {"dry-run", 'n', 0, 0}, {"config", 'c', 1, 0}, {"help", 'h', 0, 0}, {0, 0, 0, 0}};

static Option *by_name(const char *word) {
    size_t length = 0;
    while (word[length] && word[length] != '=') length++;
    for (Option *option = options; option->name; option++)
        if (!strncmp(option->name, word, length)) return option;
    return NULL;
}

static int parse_arguments(int count, const char **words, SearchPath *path) {
    int files = 0;
    for (int i = 1; i < count; i++) {
        const char *word = words[i];
        if (word[0] != '-') {
            files++;
        } else if (word[1] == '-') {
            Option *option = by_name(word + 2);
            if (!option) return -1;
            option->value = option->takes_value ? strchr(word, '=') + 1 : "yes";
        } else {
            for (const char *letter = word + 1; *letter; letter++) {
                int k = 0;
                while (options[k].name && options[k].letter != *letter) k++;
                if (!options[k].name) return -1;
                options[k].value = options[k].takes_value ? words[++i] : "yes";
                if (*letter == 'I') path->folders[path->count++] = words[i];
            }
        }
    }
    return files;
}

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1])) *--end = 0;
    return text;
}

static Section *parse_file(char *text) {
    Section *sections = NULL;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        char *equals = strchr(line = trim(line), '=');
        if (*line == '[') {
            Section *section = allocate(1, sizeof *section);
            line[strlen(line) - 1] = 0;
            *section = (Section){line + 1, NULL, sections};
            sections = section;
        } else if (equals && sections) {
            Setting **last = &sections->settings;
            while (*last) last = &(*last)->next;
            *equals = 0;
            *last = allocate(1, sizeof **last);
            **last = (Setting){trim(line), trim(equals + 1), NULL};
            for (char *c = (*last)->key; *c; c++) *c = (char)tolower((unsigned char)*c);
        }
    }
    return sections;
}

static const char *look_up(const Section *section, const char *name, const char *key) {
    while (section && strcmp(section->name, name)) section = section->next;
    for (const Setting *one = section ? section->settings : NULL; one; one = one->next)
        if (!strcmp(one->key, key)) return one->value;
    return NULL;
}

static void normalize(char *path) {
    char *parts[32], copy[256];
    int depth = 0;
    strcpy(copy, path);
    for (char *part = strtok(copy, "/"); part && depth < 32; part = strtok(NULL, "/")) {
        if (!strcmp(part, "..")) depth -= depth > 0;
        else if (strcmp(part, ".")) parts[depth++] = part;
    }
    *path = 0;
    for (int i = 0; i < depth; i++) strcat(strcat(path, "/"), parts[i]);
}

static const char *extension(const char *path) {
    for (size_t at = strlen(path); at > 0 && path[at - 1] != '/'; at--)
        if (path[at - 1] == '.') return path + at;
    return "";
}

static void locate(const SearchPath *path, const char *file) {
    char whole[256];
    for (int i = 0; i < path->count; i++) {
        snprintf(whole, sizeof whole, "%s/%s", path->folders[i], file);
        normalize(whole);
        printf("%s %s\n", whole, extension(whole));
    }
}

static void show(const Option *list, int width) {
    for (int i = 0; list[i].name; i++) {
        for (int column = printf("  --%s", list[i].name); column < width; column++) putchar(' ');
        puts(list[i].value ? list[i].value : "-");
    }
}

int main(int argc, char **argv) {
    const char *words[] = {"tool", "-vf", "--jobs=4", "-I", "/usr/lib/../include", "-I", "/opt/./kit/include", "-o", "out", "a.c", "b.c"};
    const char *folders[8];
    SearchPath path = {folders, 0};
    int files = parse_arguments(sizeof words / sizeof *words, words, &path), sections = argument(argc, argv, 1, 5);
    char *text = allocate((size_t)sections, 512), *end = text, name[12], key[12];
    for (int s = 0; s < sections; s++) {
        spell(name, (uint32_t)s + 40);
        end += sprintf(end, "[%s]\n", name);
        for (uint32_t left = 2 + draw(9); left; left--) {
            spell(key, left + 90);
            end += sprintf(end, "  %s = %u\n", key, draw(1000));
        }
    }
    Section *file = parse_file(text);
    while (files-- > 0) locate(&path, "net/socket.h");
    printf("%s\n", look_up(file, name, key));
    show(options, argument(argc, argv, 2, 20));
    return 0;
}
