-- What a whole conversation can be chosen by, as a side of a comparison. Each trait is NAME=VALUE.
CREATE OR REPLACE TABLE _traits AS
SELECT producer, conversation, list(trait || '=' || value ORDER BY trait, value) FILTER (value IS NOT NULL) AS traits
FROM (SELECT DISTINCT producer, conversation, trait, value FROM _gathered_traits)
GROUP BY producer, conversation;

-- Whether a conversation meets every condition on its traits. It has two forms for the reason that
-- `_resource_meets` has.
CREATE OR REPLACE MACRO _traits_meet(no_conditions INTEGER, of_producer, of_conversation) AS true,
(conditions STRUCT(attribute VARCHAR, "values" VARCHAR[], negated BOOLEAN)[], of_producer, of_conversation) AS
conditions IS NULL OR of_conversation IN (
    SELECT t.conversation
    FROM _traits AS t
    WHERE t.producer = of_producer AND list_bool_and(list_transform(
        conditions,
        lambda c: coalesce(list_has_any(t.traits, list_transform(c."values", lambda v: c.attribute || '=' || v)), false) <> c.negated
    ))
);

CREATE OR REPLACE MACRO _has_traits(scope, of_conversation) AS
    _traits_meet(struct_extract(scope, 'traits'), struct_extract(scope, 'producer'), of_conversation);

-- As `_side`, for a row of a conversation that has traits.
CREATE OR REPLACE MACRO _side_by_traits(before, after, of_conversation, at_time, resource_id, policy_id, tool) AS
    CASE WHEN _selected(before, at_time, resource_id, policy_id, tool) AND _has_traits(before, of_conversation) THEN 0
         WHEN _selected(after, at_time, resource_id, policy_id, tool) AND _has_traits(after, of_conversation) THEN 1
    END::TINYINT;
