/* An ordered map three times over: a binary tree, a B-tree and a skip list. */
#include "inputs.h"

typedef struct Node { int key; struct Node *left, *right, *parent; } Node;
enum { ORDER = 16, LEVELS = 12 };
typedef struct Page { int count, keys[ORDER]; struct Page *below[ORDER + 1]; } Page;
typedef struct Link { int key, height; struct Link *next[LEVELS]; } Link;

static void insert(Node **root, int key) {
    Node *parent = NULL;
    while (*root) {
        parent = *root;
        root = key < parent->key ? &parent->left : &parent->right;
    }
    *root = allocate(1, sizeof **root);
    **root = (Node){key, NULL, NULL, parent};
}

static const Node *find(const Node *node, int key) {
    while (node != NULL && node->key != key) node = key < node->key ? node->left : node->right;
    return node;
}

static const Node *first(const Node *node) {
    while (node->left) node = node->left;
    return node;
}

static const Node *after(const Node *node) {
    if (node->right) return first(node->right);
    while (node->parent && node == node->parent->right) node = node->parent;
    return node->parent;
}

static long sum_of_depths(const Node *root) {
    long sum = 0;
    for (const Node *node = first(root); node; node = after(node))
        for (const Node *up = node; up->parent; up = up->parent) sum++;
    return sum;
}

static void split(Page *parent, int place) {
    Page *full = parent->below[place], *half = allocate(1, sizeof *half);
    int kept = full->count / 2;
    half->count = full->count - kept - 1;
    for (int i = 0; i < half->count; i++) half->keys[i] = full->keys[kept + 1 + i];
    for (int i = 0; i <= half->count; i++) half->below[i] = full->below[kept + 1 + i];
    for (int i = parent->count++; i > place; i--) {
        parent->keys[i] = parent->keys[i - 1];
        parent->below[i + 1] = parent->below[i];
    }
    parent->keys[place] = full->keys[full->count = kept];
    parent->below[place + 1] = half;
}

static Page *store(Page *root, int key) {
    if (root->count == ORDER) {
        Page *top = allocate(1, sizeof *top);
        top->below[0] = root;
        split(root = top, 0);
    }
    for (Page *page = root;;) {
        int at = 0;
        while (at < page->count && page->keys[at] < key) at++;
        if (!page->below[0]) {
            for (int i = page->count++; i > at; i--) page->keys[i] = page->keys[i - 1];
            page->keys[at] = key;
            return root;
        }
        if (page->below[at]->count == ORDER) split(page, at), at += page->keys[at] < key;
        page = page->below[at];
    }
}

static int pages_of(const Page *page) {
    int pages = 1;
    if (page->below[0])
        for (int i = 0; i <= page->count; i++) pages += pages_of(page->below[i]);
    return pages;
}

static void link_in(Link *head, int key) {
    Link *before[LEVELS], *at = head, *fresh = allocate(1, sizeof *fresh);
    *fresh = (Link){key, 1, {NULL}};
    while (fresh->height < LEVELS && !draw(3)) fresh->height++;
    if (fresh->height > head->height) head->height = fresh->height;
    for (int level = head->height - 1; level >= 0; level--) {
        while (at->next[level] && at->next[level]->key < key) at = at->next[level];
        before[level] = at;
    }
    for (int level = 0; level < fresh->height; level++) {
        fresh->next[level] = before[level]->next[level];
        before[level]->next[level] = fresh;
    }
}

static void unlink_all(Link *head) {
    Link *next;
    for (Link *link = head->next[0]; link; link = next) {
        next = link->next[0];
        free(link);
    }
}

int main(int argc, char **argv) {
    int keys = argument(argc, argv, 1, 3000), found = 0;
    Node *tree = NULL;
    Page *pages = allocate(1, sizeof *pages);
    Link head = {0, 0, {NULL}};
    for (int i = 0; i < keys; i++) {
        int key = (int)draw(20000);
        insert(&tree, key);
        pages = store(pages, key);
        link_in(&head, key);
    }
    for (int i = 0; i < 2 * keys; i++) found += find(tree, (int)draw(20000)) != NULL;
    printf("%d %ld %d\n", found, sum_of_depths(tree), pages_of(pages));
    unlink_all(&head);
    return 0;
}
