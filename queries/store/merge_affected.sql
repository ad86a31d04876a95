-- Replace the rows of the affected conversations and traces with those of the partial build.

DELETE FROM _checks WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _checks WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _checks FROM _affected._checks;

DELETE FROM _remedies WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _remedies WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _remedies FROM _affected._remedies;

DELETE FROM _external_calls WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _external_calls WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _external_calls FROM _affected._external_calls;

DELETE FROM _failures WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _failures WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _failures FROM _affected._failures;

DELETE FROM _hooks WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _hooks WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _hooks FROM _affected._hooks;

DELETE FROM _denials WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _denials WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _denials FROM _affected._denials;

DELETE FROM _policy_periods WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
INSERT INTO _policy_periods FROM _affected._policy_periods;

DELETE FROM _episodes WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
INSERT INTO _episodes FROM _affected._episodes;

DELETE FROM _reports WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
INSERT INTO _reports FROM _affected._reports;

DELETE FROM _check_days WHERE conversation IN (SELECT conversation FROM _affected.older_conversations);
DELETE FROM _check_days WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _check_days FROM _affected._check_days;

DELETE FROM _declared_samples WHERE trace IN (FROM _affected.older_traces);
INSERT INTO _declared_samples FROM _affected._declared_samples;

UPDATE _span_period AS old SET start_ns = least(old.start_ns, new.start_ns), end_ns = greatest(old.end_ns, new.end_ns)
FROM _affected._span_period AS new;
