-- Every policy that has checks or a text, with its name if it has one.
SELECT policy_id, name FROM _policy_order FULL JOIN _policies USING (policy_id) ORDER BY policy_id;
