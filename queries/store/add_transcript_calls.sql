-- Append the Arrow table `incoming`.
INSERT INTO raw_transcript_calls BY NAME FROM incoming;
