# Draws one column of a result CSV against another: a point for each run, a colour for each strategy.
#   gnuplot THIS_FILE
#   gnuplot -e "across='write_delay_ms'; figure='read_throughput_per_sec'; out='rate.svg'" THIS_FILE
# Columns are picked by name. A miss is a cross in the band at the top.
# gnuplot reads a name only up to a comma or a double quote.
if (!exists("csv")) csv = "@CSV@"
if (!exists("across")) across = "num_databases"
if (!exists("figure")) figure = "p99_read_latency_ms"
if (!exists("out")) out = csv[1:strlen(csv) - 4] . ".svg"

set datafile separator comma
set datafile columnheaders
set datafile commentschars ""
set terminal svg size 800,420 font "sans-serif,13" background "white" noenhanced
set output out

is_miss(text) = text eq "inf"
is_number(text) = text ne "" && strstrt("0123456789", text[1:1]) > 0
known = "@STRATEGIES@"
colours = "#000000 @COLOURS@"
place(name) = 1 + sum [k = 1:words(known)] (word(known, k) eq name ? k : 0)

# A name can hold spaces, so the names are kept in an array, and not as words of a string.
stats csv using (0) nooutput
array names[STATS_records]
count = 0; misses = 0; most = 0; least = 1e99
is_new(name) = count == 0 || (sum [k = 1:count] (names[k] eq name)) == 0

# One pass finds the strategies, the range of values, and whether any is a miss.
note(name, text) = (is_new(name) ? (count = count + 1, names[count] = name, 0) : 0, \
    misses = misses + is_miss(text), \
    most = (is_number(text) && real(text) > most) ? real(text) : most, \
    least = (is_number(text) && real(text) > 0 && real(text) < least) ? real(text) : least, 0)
stats csv using (note(strcol("approach"), strcol(figure))) nooutput
if (most == 0) { most = 1; least = 1 }

is_log = figure[strlen(figure) - 2:] eq "_ms"
band = is_log ? most * 2 : most * 1.1
top = !misses ? band : is_log ? band * (band / least) ** 0.15 : band * 1.15
in_band(share) = is_log ? band * (top / band) ** share : band + (top - band) * share
if (is_log) { set logscale y; set yrange [least / 2:top] } else { set yrange [0:top] }
if (misses) {
    set object rectangle from graph 0, first band to graph 1, first top \
        fillcolor rgb "#fbe9e7" fillstyle solid noborder behind
    set label "missed" at graph 0.99, first in_band(0.5) right textcolor rgb "#b3261e"
}
set xrange [0:*]
set offsets 0, graph 0.12, 0, 0
set xlabel across
set ylabel figure
set key outside right top
set grid

height(i, text) = strcol("approach") ne names[i] ? NaN \
    : is_miss(text) ? in_band(i / (count + 1.0)) : is_number(text) ? real(text) : NaN
shape(i, text) = is_miss(text) ? 2 : 2 * (place(names[i]) % 5) + 5
plot for [i = 1:count] csv \
         using (column(across)):(height(i, strcol(figure))):(shape(i, strcol(figure))) \
         with points pointtype variable linecolor rgb word(colours, place(names[i])) notitle, \
     for [i = 1:count] keyentry with points pointtype shape(i, "") \
         linecolor rgb word(colours, place(names[i])) title names[i]
