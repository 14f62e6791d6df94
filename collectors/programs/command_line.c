#include "collectors/programs/command_line.h"

#include <assert.h>
#include <ctype.h>

#include "core/base/alloc.h"
#include "core/base/text.h"

#define KERNEL_NAME_MAX 15
#define PART_MAX 80 /* bytes of a program's or a script's name */

#define SHELLS "sh bash dash ash ksh mksh zsh"
#define LAUNCHERS \
    "env timeout time nice ionice nohup setsid stdbuf taskset chrt numactl flock sudo doas su runuser " \
    "setpriv " \
    "unshare chroot tini dumb-init"

/* The lists are of words parted by blanks. Letters stand for options that can be run together, as in -ec. */
static const struct interpreter {
    const char *names;        /* without a version at their end */
    const char *no_script;    /* letters after which the code is an argument, or comes from stdin */
    const char *valued;       /* letters whose value is the rest of the word, or else the next word */
    const char *attached;     /* letters whose value can only be the rest of the word */
    const char *valued_words; /* options that the next word belongs to */
    const char *plain_words;  /* long options that have no value */
    const char *script_words; /* options that the script, module or archive follows */
    const char *endings;      /* of its scripts; these are taken even after an option that is not known */
    const char *last_words;   /* options after which no word is the script */
} interpreters[] = {
    {"python pypy", "c", "WXQ", "", "--check-hash-based-pycs", "", "-m", ".py"},
    {SHELLS, "cs", "oO", "", "--rcfile --init-file", "--login --norc --noprofile --posix", "", ".sh"},
    {"perl", "eE", "I", "CdDFimMVx", "", "", "", ".pl"},
    {"ruby", "e", "CEIr", "FiKWx", "", "", "", ".rb"},
    {"node nodejs", "ep", "rC", "", "--require --import --loader", "", "", ".js .mjs .cjs .ts", "--run"},
    {"php", "rBRE", "cdzSt", "", "", "", "-f -F --file --process-file", ".php", "-- --run"},
    {"lua luajit", "e", "lj", "O", "", "", "", ".lua"},
    {"julia", "eE", "JLpt", "COg", "", "", "", ".jl"},
    {"java", NULL, NULL, NULL,
     "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens "
     "--add-exports "
     "--add-reads --limit-modules --patch-module --enable-native-access --source",
     "--enable-preview", "-jar -m --module", ".java"},
};

/* Returns the next word of a list and its length, or NULL. */
static const char *next_listed(const char **list, size_t *ret_length) {
    const char *word = *list + strspn(*list, " ");
    *ret_length = strcspn(word, " ");
    *list = word + *ret_length;
    return *ret_length > 0 ? word : NULL;
}

static bool is_listed(const char *list, const char *text, size_t text_length) {
    size_t length;
    for (const char *word; (word = next_listed(&list, &length));)
        if (length == text_length && memcmp(word, text, length) == 0)
            return true;
    return false;
}

static bool lists(const char *list, const char *text) {
    return is_listed(list, text, strlen(text));
}

bool program_is_shell(const char *name) {
    return lists(SHELLS, name);
}

bool program_is_launcher(const char *name) {
    return lists(LAUNCHERS, name);
}

/* python3.13t is python. */
static const struct interpreter *interpreter_of(const char *name) {
    size_t stem = strcspn(name, "0123456789");
    const char *rest = name + stem + strspn(name + stem, "0123456789.");
    FOREACH (interpreter, interpreters, strlen(rest) <= 1 ? ELEMENTSOF(interpreters) : 0)
        if (is_listed(interpreter->names, name, stem))
            return interpreter;
    return NULL;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

enum next_word {
    NEXT_IS_ANY,
    NEXT_IS_VALUE,
    NEXT_IS_SCRIPT,
    NEXT_IS_DOUBTFUL, /* it follows an option that may have a value */
    NO_SCRIPT,
};

static enum next_word after_option(const struct interpreter *interpreter, const char *option) {
    if (lists(interpreter->script_words, option))
        return NEXT_IS_SCRIPT;
    if (lists(interpreter->valued_words, option))
        return NEXT_IS_VALUE;
    size_t name_length = strcspn(option, "=");
    if (is_listed(interpreter->script_words, option, name_length) ||
        is_listed(interpreter->last_words ?: "", option, name_length))
        return NO_SCRIPT;
    if (text_after(option, "--eval") || text_after(option, "--print") || text_equal(option, "-"))
        return NO_SCRIPT;
    if (option[1] == '-')
        return !option[2] || strchr(option, '=') || lists(interpreter->plain_words, option)
                   ? NEXT_IS_ANY
                   : NEXT_IS_DOUBTFUL;
    for (const char *letter = option + 1; interpreter->no_script && *letter; letter++) {
        if (lists(interpreter->script_words, (char[]){'-', *letter, '\0'}))
            return letter[1] ? NO_SCRIPT : NEXT_IS_SCRIPT;
        if (strchr(interpreter->no_script, *letter))
            return NO_SCRIPT;
        if (strchr(interpreter->valued, *letter))
            return letter[1] ? NEXT_IS_ANY : NEXT_IS_VALUE;
        /* Some of these take only a letter or a digit, and then the options go on, as in -W0e. */
        if (strchr(interpreter->attached, *letter))
            return strpbrk(letter + 1, interpreter->no_script) ? NEXT_IS_DOUBTFUL : NEXT_IS_ANY;
    }
    return NEXT_IS_ANY;
}

static bool has_script_ending(const struct interpreter *interpreter, const char *word) {
    const char *dot = strrchr(word, '.');
    return dot && lists(interpreter->endings, dot);
}

/* org.example.Main is Main. */
static const char *short_script_name(const struct interpreter *interpreter, const char *word) {
    const char *script = base_name(word), *dot = strrchr(script, '.');
    return !interpreter->no_script && dot && isupper((unsigned char)dot[1]) ? dot + 1 : script;
}

/* `word` is the first after the program's own name. */
static const char *find_script(const struct interpreter *interpreter, const char *word, const char *end) {
    for (enum next_word next = NEXT_IS_ANY; word < end && next != NO_SCRIPT; word += strlen(word) + 1) {
        bool is_option = *word == '-' || (*word == '+' && word[1]);
        if (next == NEXT_IS_VALUE)
            next = NEXT_IS_ANY;
        else if (is_option)
            next = after_option(interpreter, word);
        else if (*word == '@' || (next == NEXT_IS_DOUBTFUL && !has_script_ending(interpreter, word)))
            return NULL; /* a file of arguments may have named the script already */
        else
            return short_script_name(interpreter, word);
    }
    return NULL;
}

bool command_line_is_needed(const char *name, const char *executable) {
    assert(name && executable);
    return interpreter_of(name) ||
           (*executable ? strncmp(name, executable, KERNEL_NAME_MAX) != 0 : strlen(name) == KERNEL_NAME_MAX);
}

/* A process can write anything over its first word, so that word counts only if the kernel's name bears it
 * out, or if it names the same interpreter as the file that runs. */
static const char *choose_program(const char *name, const char *executable, const char *first_word) {
    const struct interpreter *interpreter = interpreter_of(executable);
    bool is_title = strpbrk(first_word, " =:") != NULL;
    if (strncmp(name, executable, KERNEL_NAME_MAX) == 0)
        return executable;
    if (!is_title && (strncmp(name, first_word, KERNEL_NAME_MAX) == 0 ||
                      (interpreter && interpreter_of(first_word) == interpreter)))
        return first_word;
    /* With no words, the process had ended, and the kernel's name is that of a link or a script. */
    return *executable && *first_word ? executable : name;
}

char *command_line_program(const char *name, const char *executable, const char *words, size_t length) {
    assert(name && executable && words);
    const char *first_word = length > 0 ? base_name(words) : "";
    first_word += *first_word == '-'; /* as a login shell has it */
    const char *program = choose_program(name, executable, first_word);
    const struct interpreter *interpreter = text_equal(program, first_word) ? interpreter_of(program) : NULL;
    const char *script =
        interpreter ? find_script(interpreter, words + strlen(words) + 1, words + length) : NULL;
    char *whole = text_is_empty(script) ? xstrndup(*program ? program : "?", PART_MAX)
                                        : xasprintf("%.*s %.*s", PART_MAX, program, PART_MAX, script);
    /* Parentheses are for the rows that are no program's. */
    if (*whole == '(' && text_ends_with(whole, ")")) {
        whole[0] = '[';
        whole[strlen(whole) - 1] = ']';
    }
    return text_make_utf8(whole);
}

char *command_line_join(const char *words, size_t length, size_t length_max) {
    assert(words);
    while (length > 0 && !words[length - 1])
        length--;
    length = MIN(length, length_max);
    char *line = memcpy(xcalloc(1, length + 1), words, length);
    FOREACH (byte, line, length)
        if (!*byte)
            *byte = ' ';
    return text_make_utf8(line);
}
