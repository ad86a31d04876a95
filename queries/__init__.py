"""All of the SQL that appalens runs. `model/` builds the views; the other folders answer questions."""
