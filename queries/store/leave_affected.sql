-- Go back to the main schema, and say whether the partial build stands by itself: a denial with offers
-- but no conversation could belong to a remedy of any other.
RESET search_path;
SELECT NOT EXISTS (FROM _affected._denials WHERE conversation IS NULL AND offered)
   AND NOT EXISTS (
       FROM _affected._reports AS new JOIN main._reports AS old USING (report_id)
       WHERE new.conversation IS DISTINCT FROM old.conversation
   );
