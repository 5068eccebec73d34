/* Loads rows of separated values, and filters, groups and formats them. */
#include "inputs.h"

typedef struct { const char *name; int is_number, width; double *numbers; char **texts; } Column;
typedef struct { int rows, columns; Column column[16]; } Table;
typedef struct { int column; double least; } Condition;
typedef struct { const char *key; int members; double sum; } Group;

static int split(char *line, char **fields, int most) {
    int count = 0;
    while (count < most) {
        fields[count++] = line;
        while (*line != ',' && *line != '\0') line++;
        if (!*line) break;
        *line++ = 0;
    }
    return count;
}

static int looks_numeric(const char *text) {
    for (int i = 0; text[i] != 0; i++)
        if ((text[i] < '0' || text[i] > '9') && text[i] != '.') return 0;
    return 1;
}

static void load(Table *t, char *text, size_t most) {
    char *fields[16], *line = strtok(text, "\n");
    t->columns = split(line, fields, 16);
    for (int c = 0; c < t->columns; c++) t->column[c] = (Column){fields[c], 1, 0, allocate(most, sizeof(double)), allocate(most, sizeof(char *))};
    while ((line = strtok(NULL, "\n")) != NULL) {
        int count = split(line, fields, t->columns);
        for (int c = 0; c < count; c++) {
            Column *column = &t->column[c];
            column->texts[t->rows] = fields[c];
            if ((column->is_number &= looks_numeric(fields[c]))) column->numbers[t->rows] = atof(fields[c]);
        }
        t->rows++;
    }
}

static int column_named(const Table *t, const char *name) {
    int c;
    for (c = 0; c < t->columns && strcmp(t->column[c].name, name) != 0; c++) {}
    return c;
}

static int select_rows(const Table *t, const Condition *conditions, int count, int *chosen) {
    int found = 0;
    for (int r = 0; r < t->rows; r++) {
        int k = 0;
        while (k < count && t->column[conditions[k].column].numbers[r] >= conditions[k].least) k++;
        if (k == count) chosen[found++] = r;
    }
    return found;
}

static int group_by(const Column *key, const Column *value, const int *chosen, int count, Group *groups) {
    int known = 0;
    for (int i = 0; i < count; i++) {
        int g;
        for (g = 0; g < known; g++)
            if (strcmp(groups[g].key, key->texts[chosen[i]]) == 0) break;
        if (g == known) groups[known++].key = key->texts[chosen[i]];
        groups[g].members++;
        groups[g].sum += value->numbers[chosen[i]];
    }
    return known;
}

static void describe(Table *t) {
    for (int c = 0; c < t->columns; c++) {
        Column *column = &t->column[c];
        double mean = 0, spread = 0;
        for (int r = 0; r < t->rows; r++)
            if ((int)strlen(column->texts[r]) > column->width) column->width = (int)strlen(column->texts[r]);
        if (!column->is_number) continue;
        for (int r = 0; r < t->rows; r++) mean += column->numbers[r] / t->rows;
        for (int r = 0; r < t->rows; r++) spread += pow(column->numbers[r] - mean, 2);
        printf("%s %g %g\n", column->name, mean, sqrt(spread / t->rows));
    }
}

static void print_head(const Table *t, int shown) {
    for (int r = 0; r < shown && r < t->rows; r++) {
        for (int c = 0; c < t->columns; c++) {
            for (int pad = t->column[c].width - (int)strlen(t->column[c].texts[r]); pad >= 0; pad--) putchar(' ');
            fputs(t->column[c].texts[r], stdout);
        }
        putchar('\n');
    }
}

static int month_of(int day) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int month = 0;
    while (day >= days[month]) day -= days[month++];
    return month + 1;
}

int main(int argc, char **argv) {
    int rows = argument(argc, argv, 1, 2500), *chosen = allocate((size_t)rows, sizeof *chosen);
    char *text = allocate((size_t)rows + 1, 80), *end = text + sprintf(text, "id,month,town,item,count,price\n"), town[12], item[12];
    Table table = {0};
    Group groups[64] = {{0}};
    for (int r = 0; r < rows; r++) {
        spell(town, 50 + skewed(25)), spell(item, draw(500));
        end += sprintf(end, "%d,%d,%s,%s,%u,%.2f\n", r, month_of((int)draw(365)), town, item, skewed(40), 90 * uniform());
    }
    load(&table, text, (size_t)rows);
    describe(&table);
    print_head(&table, argument(argc, argv, 2, 10));
    Condition conditions[] = {{column_named(&table, "month"), 3}, {column_named(&table, "price"), 10}};
    int count = select_rows(&table, conditions, 1 + (argc < 4), chosen);
    int known = group_by(&table.column[column_named(&table, "town")], &table.column[5], chosen, count, groups);
    for (int g = 0; g < known; g++) printf("%s %g\n", groups[g].key, groups[g].sum / groups[g].members);
    return 0;
}
