# Turns the text of --help into sections of a man page.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

sub(/^Usage: */, "") { print ".SH SYNOPSIS"; part = "usage" }
part == "usage" && /^$/ { part = "after usage"; next }
part == "usage" { sub(/^ +/, ""); print roff($0) "\n.br"; next }
/^$/ { paragraph = 1; next }

/^[A-Z][^.]*:$/ && (paragraph || part == "after usage") {
    print ".SH " toupper(substr($0, 1, length - 1))
    part = "entries"
    paragraph = 0
    next
}

part == "after usage" { print ".SH DESCRIPTION"; part = "prose"; paragraph = 0 }

# "  TERM   what it does", where the description may go on, or start, on deeper lines.
sub(/^  /, "") && /^[^ ]/ {
    gap = match($0, /  +/)
    print ".TP\n\\fB" roff(gap ? substr($0, 1, gap - 1) : $0) "\\fR"
    if (gap)
        print roff(substr($0, gap + RLENGTH))
    paragraph = 0
    next
}

{
    if (paragraph)
        print ".PP"
    paragraph = 0
    sub(/^ +/, "")
    print roff($0)
}
