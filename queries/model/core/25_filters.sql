-- The user's filters. `scope` is the struct that analysis/scope.py binds as $scope.

-- Whether a resource's named values meet every condition. A missing attribute has none of the values.
CREATE OR REPLACE MACRO _meets(conditions, named) AS list_bool_and(list_transform(
    conditions::STRUCT(attribute VARCHAR, "values" VARCHAR[], negated BOOLEAN)[],
    lambda c: coalesce(list_contains(c."values", named[c.attribute]), false) <> c.negated
));

-- The same, by the resource's id. A NULL for the conditions takes the first form: DuckDB plans a subquery even
-- where its result cannot matter, and that would double the time of a small question.
CREATE OR REPLACE MACRO _resource_meets(no_conditions INTEGER, of_resource) AS true,
(conditions STRUCT(attribute VARCHAR, "values" VARCHAR[], negated BOOLEAN)[], of_resource) AS
conditions IS NULL OR coalesce(of_resource, 0) IN (
    SELECT r.resource_id FROM (FROM _resources UNION ALL SELECT 0, NULL) AS r WHERE _meets(conditions, r.named)
);

-- Whether a row passes the filters. Pass NULL for a column that the row lacks: a filter on that column then
-- leaves the row out.
CREATE OR REPLACE MACRO _selected(scope, at_time, of_resource, policy_id, tool) AS
    (scope.since IS NULL OR at_time >= scope.since::TIMESTAMP)
    AND (scope.until IS NULL OR at_time < scope.until::TIMESTAMP)
    AND (scope.policies IS NULL OR list_contains(scope.policies::VARCHAR[], policy_id::VARCHAR))
    AND (scope.tools IS NULL OR list_contains(scope.tools::VARCHAR[], tool::VARCHAR))
    AND _resource_meets(struct_extract(scope, 'conditions'), of_resource);
