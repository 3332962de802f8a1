# Draws one of the CSV's columns of numbers against another: a point for each run.
#   gnuplot THIS_FILE
#   gnuplot -e "across='write_delay_ms'; figure='read_throughput_per_sec'; out='rate.svg'" THIS_FILE
# Columns are picked by name. A miss is a cross in the band at the top.
if (!exists("across")) across = "num_databases"
if (!exists("figure")) figure = "p99_read_latency_ms"
if (!exists("out")) out = "@PICTURE@"

@DATA@

set datafile separator comma
set datafile columnheaders
set terminal svg size 800,420 font "sans-serif,13" background "white" noenhanced
set output out

is_miss(text) = text eq "inf"
is_number(text) = text ne "" && strstrt("0123456789", text[1:1]) > 0
count = |$names|
colour(i) = $names[i][1:7]
name(i) = $names[i][9:]

# One pass finds the range of values, and whether any is a miss.
misses = 0; most = 0; least = 1e99
note(text) = (misses = misses + is_miss(text), \
    most = (is_number(text) && real(text) > most) ? real(text) : most, \
    least = (is_number(text) && real(text) > 0 && real(text) < least) ? real(text) : least, 0)
stats $runs using (note(strcol(figure))) nooutput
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

height(i, text) = column("series") != i ? NaN \
    : is_miss(text) ? in_band(i / (count + 1.0)) : is_number(text) ? real(text) : NaN
shape(i, text) = is_miss(text) ? 2 : 2 * (i % 5) + 5
plot for [i = 1:count] $runs \
         using (column(across)):(height(i, strcol(figure))):(shape(i, strcol(figure))) \
         with points pointtype variable linecolor rgb colour(i) notitle, \
     for [i = 1:count] keyentry with points pointtype shape(i, "") \
         linecolor rgb colour(i) title name(i)
