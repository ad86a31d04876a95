-- What the store knows of each of $ids: whether it is a conversation, was one, is a part of one, or begins one.
SELECT id, id IN (SELECT conversation FROM _conversations) AS is_stored, _mark('id', id) IN (FROM _marks) AS is_forgotten,
       coalesce(nullif(_root(id), id), (SELECT min(conversation) FROM _records WHERE name = id),
                (SELECT min(conversation) FROM _checks WHERE trajectory = id)) AS part_of,
       (SELECT min(conversation) FROM _conversations WHERE starts_with(conversation, id)) AS begins
FROM (SELECT unnest($ids::VARCHAR[]) AS id);
