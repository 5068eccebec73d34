/* Searches lines of text: for a fixed string, a wildcard pattern and a near match. Then wraps them. */
#include "inputs.h"

typedef struct { const char *start; size_t length; } Line;
typedef struct { const char *text; int length, *border; } Needle;

static size_t count_lines(const char *text, size_t size) {
    size_t lines = 1;
    for (size_t i = 0; i < size; i++) lines += text[i] == '\n';
    return lines;
}

static size_t split(const char *text, const char *end, Line *lines) {
    size_t count = 0;
    while (text < end) {
        const char *stop = text;
        while (stop < end && *stop != '\n') stop++;
        lines[count++] = (Line){text, (size_t)(stop - text)};
        text = stop + 1;
    }
    return count;
}

static void prepare(Needle *needle) {
    for (int i = 1, k = 0; i < needle->length; i++) {
        while (k > 0 && needle->text[i] != needle->text[k]) k = needle->border[k - 1];
        needle->border[i] = k += needle->text[i] == needle->text[k];
    }
}

static int contains(const Line *line, const Needle *needle) {
    int k = 0;
    for (size_t i = 0; i < line->length; i++) {
        while (k && line->start[i] != needle->text[k]) k = needle->border[k - 1];
        if (line->start[i] == needle->text[k] && ++k == needle->length) return 1;
    }
    return 0;
}

static int occurrences(const char *text, size_t size, const char *word) {
    size_t length = strlen(word);
    int found = 0;
    for (size_t at = 0; at + length <= size; at++) {
        size_t k = 0;
        while (k < length && text[at + k] == word[k]) k++;
        found += k == length;
    }
    return found;
}

static int in_set(const char **pattern, char c) {
    int found = 0;
    while (*++*pattern != ']') found |= **pattern == c;
    return found;
}

static int wildcard(const char *pattern, const char *text, const char *end) {
    for (; *pattern; pattern++, text++) {
        if (*pattern == '*') {
            for (const char *rest = text; rest <= end; rest++)
                if (wildcard(pattern + 1, rest, end)) return 1;
            return 0;
        }
        if (text == end || (*pattern == '[' ? !in_set(&pattern, *text) : *pattern != '?' && *pattern != *text)) return 0;
    }
    return text == end;
}

static int distance(const char *a, const char *b) {
    int row[16], m = (int)strlen(a), n = (int)strlen(b);
    for (int j = 0; j <= n; j++) row[j] = j;
    for (int i = 1; i <= m; i++) {
        int corner = row[0]++;
        for (int j = 1; j <= n; j++) {
            int best = corner + (a[i - 1] != b[j - 1]);
            corner = row[j];
            if (corner + 1 < best) best = corner + 1;
            row[j] = row[j - 1] + 1 < best ? row[j - 1] + 1 : best;
        }
    }
    return row[n];
}

static int suggestions(const char *word, int known) {
    char other[12];
    int near = 0;
    for (int i = 0; i < known; i++) {
        spell(other, (uint32_t)i);
        near += distance(word, other) <= 2;
    }
    return near;
}

static char *wrap(const Line *line, size_t width, char *out) {
    const char *text = line->start;
    size_t left = line->length;
    while (left > width) {
        size_t cut = width;
        while (cut > 0 && text[cut] != ' ') cut--;
        for (size_t i = 0; i < cut; i++) *out++ = text[i];
        *out++ = '\n';
        text += cut + 1;
        left -= cut + 1;
    }
    while (left--) *out++ = *text++;
    *out++ = '\n';
    return out;
}

int main(int argc, char **argv) {
    size_t size = (size_t)argument(argc, argv, 1, 30000);
    char *text = prose(size), *wrapped = allocate(size, 2), word[12];
    Line *lines = allocate(count_lines(text, size), sizeof *lines);
    size_t count = split(text, text + size, lines);
    int border[12] = {0}, hits = 0;
    for (int query = argument(argc, argv, 2, 3); query > 0; query--) {
        Needle needle = {word, spell(word, 40 + (uint32_t)query), border};
        prepare(&needle);
        for (size_t i = 0; i < count; i++) hits += contains(&lines[i], &needle);
        hits += occurrences(text, size, word) + suggestions(word, (int)size / 20);
    }
    for (const Line *line = lines; line != lines + count; line++) {
        hits += wildcard("*t[aeiou]?s*", line->start, line->start + line->length);
        wrapped = wrap(line, 40, wrapped);
    }
    printf("%d\n", hits);
    return 0;
}
