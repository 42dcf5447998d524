-- Terms arrive analysed, so the tokenizer only splits them at spaces.
CREATE VIRTUAL TABLE postings USING fts5(
    terms, content='', columnsize=0, detail=none, tokenize="ascii tokenchars '_./:@-'"
);
