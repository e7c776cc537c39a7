<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:lang="en">
  <teiHeader>
    <fileDesc>
      <titleStmt><title>A Short Voyage</title></titleStmt>
      <publicationStmt><p>A sample of clonetk.</p></publicationStmt>
      <sourceDesc><p>Model-written. The date is invented.</p></sourceDesc>
    </fileDesc>
    <profileDesc><creation><date when="1878"/></creation></profileDesc>
  </teiHeader>
  <text><body>
    <p>We left the harbour at dawn, with the wind behind us and a week of bread in the hold. Every
    passenger was expected to lend a hand with the ropes.</p>
    <p>The captain was a silent man who came on deck from time to time, looked at the sky, and went
    below again. The mate, on the other hand, talked from morning till night.</p>
    <p>On the third day the pump failed, and we had to bail the boat by hand. The cook held out his
    hand for the bucket as calmly as if it had been a dish of potatoes. Nobody slept that night.</p>
    <p>When we saw the lights of the town at last, the captain shook hands with each of us. I have
    never been to sea since, and I do not mean to go.</p>
  </body></text>
</TEI>
