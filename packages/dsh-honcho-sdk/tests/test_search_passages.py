"""What a search makes of a long query, and what it shows of a long reply."""


async def test_a_question_counts_for_more_than_the_sentences_around_it(project):
    await project.note(
        "The ledger is sharded by tenant.",
        "Before you open a pull request, double check the changelog and keep the title short.",
    )
    query = (
        "I am about to open a pull request and want to double check something. "
        "How is the ledger sharded? Please keep the answer short."
    )
    assert (await project.texts(query))[0] == "The ledger is sharded by tenant."


async def test_a_hit_goes_on_past_the_passage_that_matched(project):
    filler = "".join(f"Step {n} changes nothing of note.\n" for n in range(14))
    reply = f"I traced the export crash.\n{filler}\n{filler}Close the cursor first.\n\n{filler * 4}"
    await project.turn("Have a look.", reply)
    text = (await project.texts("export crash"))[0]
    assert "Close the cursor first." in text
    assert text in reply
    assert len(text) <= 1200


async def test_a_question_about_an_error_leaves_the_error_its_weight(project):
    await project.note("The export raises KeyError.", "We solved a similar puzzle at lunch.")
    query = "The export job raises KeyError. Have we solved something similar?"
    assert (await project.texts(query))[0] == "The export raises KeyError."
