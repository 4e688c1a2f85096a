#!/bin/sh
# Registers gpuwarden's load sensor for one host. Run it as a Grid Engine manager on an administration host.
# It is safe to run again, and needs that after the host's GPUs or MIG devices change.
set -eu

host=@HOST@
sensor=@SENSOR@
capacity=@CAPACITY@
complexes=@COMPLEXES@

export SGE_SINGLE_LINE=1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

# The host's name as Grid Engine knows it.
qconf -se "$host" >exechost
host=$(awk '$1 == "hostname" { print $2 }' exechost)

# A complex that exists keeps its shortcut, default and urgency, and stays consumable if it is.
qconf -sc >current
echo "$complexes" | awk '
    NR == FNR { type[$1] = $2; relation[$1] = $3; next }
    $1 == "gpu" && $3 != "INT" {
        print "The complex gpu is a " $3 ", not an INT. Rename or remove it first." | "cat >&2"
        exit 1
    }
    $1 in type {
        if ($3 != type[$1]) $7 = type[$1] == "STRING" ? "NONE" : 0
        $3 = type[$1]; $4 = relation[$1]
        if ($5 == "NO") $5 = "YES"
        if ($1 == "gpu" && $6 == "NO") $6 = "YES"
        delete type[$1]
    }
    { print }
    END {
        for (name in type)
            print name, name, type[name], relation[name], "YES", (name == "gpu" ? "YES" : "NO"),
                (type[name] == "STRING" ? "NONE" : 0), 0
    }' - current >wanted
qconf -Mc wanted
qconf -mattr exechost complex_values "gpu=$capacity" "$host"

# A host's own list of sensors replaces the global list, so it has to start as a copy of that.
qconf -sconf global >global
if qconf -sconfl 2>/dev/null | grep -qixF "$host"; then
    action=-Mconf
    qconf -sconf "$host" >own
else
    action=-Aconf
    : >own
fi
sensors=$(awk '$1 == "load_sensor" { $1 = ""; list = $0 } END { print list }' global own | tr -s ', ' '\n')
if echo "$sensors" | grep -qxF "$sensor"; then
    echo "$sensor is already a load sensor of $host"
    exit 0
fi
mkdir new
{
    awk 'NF && !/^#/ && $1 != "load_sensor"' own
    # An earlier installation would report the same values, so this one takes its place.
    echo "$sensors" | awk -v sensor="$sensor" '
        NF && tolower($0) != "none" && !/\/gpuwarden-sensor$/ { list = list $0 "," }
        END { print "load_sensor", list sensor }'
} >"new/$host"
qconf "$action" "new/$host"

# A running execd does not notice its first configuration until the global one is saved, even unchanged.
[ "$action" = -Mconf ] || qconf -Mconf global
