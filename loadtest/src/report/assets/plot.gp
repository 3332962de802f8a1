# Draws one column of a result CSV against another, with a line per strategy.
#   gnuplot THIS_FILE
#   gnuplot -e "x='write_delay_ms'; y='read_throughput_per_sec'; out='rate.svg'" THIS_FILE
# Columns are picked by name. Repeats are separate points, and a miss is a cross in the top band.
if (!exists("csv")) csv = "@CSV@"
if (!exists("x")) x = "num_databases"
if (!exists("y")) y = "p99_read_latency_ms"
if (!exists("out")) out = csv[1:strlen(csv) - 4] . ".svg"

set datafile separator comma
set datafile columnheaders
set terminal svg size 800,420 font "sans-serif,13" background "white" noenhanced
set output out

names = "direct async_mutex spawn_blocking fair_blocking tokio_rusqlite r2d2_inline r2d2 sqlx split external"
colours = "#d55e00 #cc79a7 #e69f00 #999933 #56b4e9 #882255 #0072b2 #555555 #009e73 #000000"
is_miss(text) = text eq "inf"
is_value(text) = text ne "" && strstrt("0123456789", text[1:1]) > 0
is_row(i) = strcol("approach") eq word(names, i)

# One pass finds the strategies that are present, the range of values and whether any was missed.
present = " "; misses = 0; most = 0; least = 1e99
note(name, text) = (present = present . (strstrt(present, " " . name . " ") ? "" : name . " "), \
    misses = misses + is_miss(text), \
    most = (is_value(text) && real(text) > most) ? real(text) : most, \
    least = (is_value(text) && real(text) > 0 && real(text) < least) ? real(text) : least, 0)
stats csv using (note(strcol("approach"), strcol(y))) nooutput
if (most == 0) { most = 1; least = 1 }

is_log = y[strlen(y) - 2:] eq "_ms"
band = is_log ? most * 2 : most * 1.1
top = !misses ? band : is_log ? band * (band / least) ** 0.15 : band * 1.15
miss_y(i) = is_log ? band * (top / band) ** (i / 11.0) : band + (top - band) * i / 11.0
if (is_log) { set logscale y; set yrange [least / 2:top] } else { set yrange [0:top] }
if (misses) {
    set object rectangle from graph 0, first band to graph 1, first top fillcolor rgb "#fbe9e7" fillstyle solid noborder behind
    set label "missed" at graph 0.01, first miss_y(5) textcolor rgb "#b3261e"
}
set offsets graph 0.12, graph 0.05, 0, 0
set xlabel x
set ylabel y
set key outside right top
set grid

shown(i) = strstrt(present, " " . word(names, i) . " ") ? word(names, i) : ""
height(i) = is_row(i) && is_value(strcol(y)) ? column(y) : NaN
set datafile missing NaN
plot for [i = 1:words(names)] csv using (column(x)):(height(i)) \
         with points pointtype 2 * (i % 5) + 5 linecolor rgb word(colours, i) title shown(i), \
     for [i = 1:words(names)] csv using (column(x)):(height(i)) smooth unique \
         with lines linewidth 2 linecolor rgb word(colours, i) notitle, \
     for [i = 1:words(names)] csv using (column(x)):(is_row(i) && is_miss(strcol(y)) ? miss_y(i) : NaN) \
         with points pointtype 2 linewidth 2 linecolor rgb word(colours, i) notitle
