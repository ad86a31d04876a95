-- The machines that have rows in $view. NULL stands for the rows that have none.
SELECT DISTINCT machine FROM query_table($view) ORDER BY machine;
