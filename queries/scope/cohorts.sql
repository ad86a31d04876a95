-- For each cohort, its values of the dimensions in $by, in that order.
SELECT DISTINCT by_cohort, "values" FROM _cohorts($by);
