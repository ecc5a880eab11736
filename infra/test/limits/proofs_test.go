package limits_test

// proof names the tests and the constants behind one row of the limits page. The row's figures must equal the defaults
// of its settings, followed by these constants.
type proof struct{ tests, constants string }

var proofs = map[string]proof{
	"New requests":         {tests: "TestAnAskerGets120RequestsAMinuteAnd200Unfinished"},
	"Unfinished requests":  {tests: "TestAnAskerGets120RequestsAMinuteAnd200Unfinished"},
	"A bot's requests":     {tests: "TestABotHasItsOwnLimits"},
	"A bot's stored files": {tests: "TestABotHasItsOwnLimits"},
	"Bots":                 {tests: "TestAWorkspaceHas200Bots", constants: "shared/account.maxBots"},
	"People in one ask":    {tests: "TestOneRefusalAmongTenPeopleLeavesNobodyAsked", constants: "shared/api.MaxAddresses"},
	"Owners who are offered a request": {
		tests: "TestARequestIsOfferedToFiveOwnersWhoCanTakeItOnlineOnesFirst", constants: "shared/api.MaxOffered",
	},
	"A request's text": {
		tests: "TestTheLargestRequestAndReplyGoThroughWhole TestTheCommandLineStopsReadingAtTheLimit " +
			"TestChatsAreHeldToTheSameLimits",
	},
	"A reply's text": {tests: "TestTheLargestRequestAndReplyGoThroughWhole TestReplyPastTheLimitComesWholeAsAFile"},
	"A reply that is laid out": {
		tests:     "TestLongOrdinaryMarkdownIsParsedAndOneByteMoreIsNot TestMarkdownThatExpandsIsShownAsItWasWritten",
		constants: "shared/text/markdown.MaxBytes shared/text/markdown.MaxLineBytes",
	},
	"A follow-up's earlier turns": {
		tests:     "TestAFollowUpCarries50TurnsAnd640KiB",
		constants: "shared/request/approval.maxTurns shared/request/approval.maxEarlierBytes",
	},
	"A note with a decision": {
		tests:     "TestANoteAndAStandingApprovalEndAtTheirLimits",
		constants: "shared/api.MaxNoteCharacters",
	},
	"Reminding an owner": {tests: "TestOwnerIsRemindedOnceAndOnlyWhileUndecided"},
	"An approved action's wait": {
		tests:     "TestWhatExpiresWorksUntilItsLastSecond",
		constants: "shared/request.ApprovalLifetime",
	},
	"A worker's silence": {tests: "TestWhatExpiresWorksUntilItsLastSecond"},
	"Days of a standing approval": {
		tests:     "TestANoteAndAStandingApprovalEndAtTheirLimits",
		constants: "shared/api.MaxStandingDays",
	},
	"Files in an [A2A](a2a.md) message": {
		tests: "TestMessageCarriesFilesOf4MiB", constants: "shared/request/tasks.maxSentFileBytes",
	},
	"Files in an A2A task": {
		tests: "TestTaskCarriesItsPatchAndSmallFilesAndLinksToTheRest TestTheLargestTasksFitALambdasResponse",
		constants: "shared/request/tasks.maxInlineFiles shared/request/tasks.maxInlineBytes " +
			"functions/a2a.maxDownloadBytes",
	},
	"A list of A2A tasks": {
		tests:     "TestListHasTheLatest500EndedTasks TestListIsFilteredAndPagedByLastChange",
		constants: "shared/request/tasks.maxPageSize shared/request/tasks.maxListed shared/request/tasks.maxExamined",
	},
	"The lowest cap on usage": {tests: "TestCapsAreReadAsPeopleTypeThem", constants: "shared/request/spending.minTokens"},
	"The highest cap, and the most that a run can report": {
		tests:     "TestCapsAreReadAsPeopleTypeThem TestImpossibleUsageIsRefused",
		constants: "shared/api.MaxCostUSD shared/api.MaxTokens shared/api.MaxACUs",
	},
	"Askers with a cap of their own": {
		tests: "TestOnlySoManyAskersHaveACapOfTheirOwn", constants: "shared/api.MaxPersonalCaps",
	},
	"A file": {tests: "TestA20GiBFileIsAnnouncedFinishedAndListed"},
	"Files": {
		tests: "TestTheLargestRequestAndReplyGoThroughWhole TestFilesPastTheWorkspacesLimitsAreWithheldAndTheRestDelivered",
	},
	"Requests that share the same files": {
		tests:     "TestOneUploadServesAHundredRequests",
		constants: "shared/request/attachment.maxSharing",
	},
	"A file's name": {
		tests:     "TestTheLargestRequestAndReplyGoThroughWhole",
		constants: "shared/text.MaxFileNameBytes",
	},
	"Stored files and live sessions": {
		tests: "TestOnePersonCannotFillTheWorkspace TestStorageCountsAgainstTheQuotaUntilTheSessionIsDeleted",
	},
	"Files of unsent or unapproved requests": {tests: "TestUploadsAreLimitedInBytesAndInNumber"},
	"Uploads begun":                          {tests: "TestUploadsAreLimitedInBytesAndInNumber"},
	"Links to chunks": {
		tests:     "TestA20GiBFileIsAnnouncedFinishedAndListed",
		constants: "shared/api.MaxLinks",
	},
	"Chunks sent through the API": {
		tests:     "TestBatchOfChunksHasASizeLimit TestBatchOfChunksKeepsTheRulesOfPresignedLinks",
		constants: "shared/api.MaxLinks shared/api.MaxChunkBatchBytes",
	},
	"A search": {
		tests:     "TestSearchTakesWordsUpToItsLimit",
		constants: "shared/api.MaxSearchCharacters",
	},
	"A page of requests": {
		tests:     "TestLongListsTakeFewReadsAndShortOnesFewRows",
		constants: "shared/api.MaxRequestsPerPage",
	},
	"A JSON or webhook body": {
		tests:     "TestABodyEndsAt2MiB TestBodiesThatExpandOrNeverEndAreRefusedInBoundedMemory",
		constants: "shared/api.MaxBodyBytes shared/api.MaxBodyItems",
	},
	"Open sockets": {
		tests:     "TestSocketsPastTheLimitAreClosedAndAWorkerStillListens",
		constants: "shared/notify/socket.spareForWorkers",
	},
	"Agents": {
		tests:     "TestAFullPageOfTheLargestAgentsFitsALambda TestAnOwnerWhoKeepsChangingAgentsCannotHoldOnToARequest",
		constants: "shared/account.maxAgents shared/account.changesPerMinute",
	},
	"An agent's name, description and profile": {
		tests:     "TestAFullPageOfTheLargestAgentsFitsALambda",
		constants: "shared/account.maxAgentNameBytes shared/account.maxDescriptionBytes shared/api.maxProfileBytes",
	},
	"A repository's name": {
		tests:     "TestAFullPageOfTheLargestAgentsFitsALambda TestRepositoryNameShowsNoHostCredentialOrPath",
		constants: "shared/api.maxRepositoryBytes",
	},
	"Computers": {
		tests:     "TestAnAccountPairs60ComputersAMinuteAnd100InAll",
		constants: "shared/account/pairing.maxComputers",
	},
	"Unblocking": {
		tests:     "TestTogglingABlockDoesNotStallTheOwnersWorker",
		constants: "shared/account.unblocksPerHour",
	},
	"A browser's session": {tests: "TestWhatExpiresWorksUntilItsLastSecond"},
	"A pairing code, phone code or sign-in": {
		tests: "TestWhatExpiresWorksUntilItsLastSecond TestGoogleStateWorksOnceAndOnlyInItsBrowser " +
			"TestAnInvitedPersonJoinsByPhoneAndACodeWorksOnce",
	},
	"Ways of signing in": {
		tests: "TestPasskeysAreAddedNamedAndRemovedButNeverTheLastWayIn", constants: "shared/account/signin.maxWays",
	},
	"The operator's one-use links": {
		tests: "TestAOneUseLinkLastsADay", constants: "shared/account/signin.LinkLifetime",
	},
	"Sign-ins and pairings": {
		tests: "TestAnAccountPairs60ComputersAMinuteAnd100InAll TestAnAnonymousFloodLocksNoMemberOut " +
			"TestOneCallerCannotExhaustOthersSignInAllowance TestAnOfficeOfFiftyJoinsByPasskeyAndAFloodIsSlowed",
	},
	"Phone codes": {
		tests: "TestANumberGetsFiveCodesAnHourFromManySources TestAWrongPhoneCodeCountsAlthoughTheCallFails " +
			"TestATeamOfFiftyJoinsByPhoneFromOneOffice TestCodesThatAreEnteredDoNotUseUpAnOfficesAllowance",
		constants: "shared/account/phone.invitedFactor",
	},
	"Codes to new numbers":                    {tests: "TestTheDailyCapOnNewNumbersSparesMembers"},
	"Texts, emails and browser notifications": {tests: "TestThirtyMessagesAnHourFromOneAskerThenOneSummary"},
	"Wrong approval codes": {
		tests: "TestFiveWrongCodesSuspendTextsUntilTheOwnerResumesThem TestOthersCannotSuspendOrSilenceAnOwnersTexts",
	},
	"Notified browsers": {
		tests:     "TestTheOldestBrowserMakesRoomAndAnAdministratorCanForbidThemAll TestBadAndExcessSubscriptionsAreRefused",
		constants: "shared/notify/destination.MaxBrowsers shared/notify/destination.subscriptionsPerHour",
	},
	"Test messages": {
		tests:     "TestOthersCannotSuspendOrSilenceAnOwnersTexts",
		constants: "shared/notify/destination.testsPerHour",
	},
	"An email to the relay": {
		tests: "TestAnEmailOf10MiBDecidesAndALargerOneDoesNot TestMailThatExpandsOrNeverEndsIsReadInBoundedMemory",
	},
	"Slack mentions": {tests: "TestPersonOverTheLimitIsToldOnce"},
	"Model calls": {
		tests: "TestModelThatLoopsIsStoppedAndTheDailyCapHolds TestOnePersonCannotUseUpTheWorkspacesModelCalls",
	},
	"A model's answer, or an upload to Slack": {tests: "TestModelThatFailsOrTimesOutLeavesOneLine"},
	"Files posted in Slack": {
		tests:     "TestFilesPastTheFirst25AreLinked",
		constants: "shared/request/mention.maxAttached shared/provider/slack.MaxFileBytes",
	},
	"An unanswered prompt": {tests: "TestUnansweredPromptIsDeniedAfterEightMinutes"},
	"A run's prompts": {
		tests:     "TestRunCannotFloodItsOwner",
		constants: "shared/api.MaxOpenPrompts shared/request/toolprompt.maxNotAllowed",
	},
	"A prompt's text, rules and other fields": {
		tests:     "TestAFullListOfTheLargestPromptsFitsALambda",
		constants: "shared/api.MaxPromptTextBytes shared/api.MaxPromptRules shared/api.MaxDetailBytes",
	},
	"Prompts that are sent as messages": {
		tests:     "TestAFloodOfPromptsStopsReachingItsApprovers",
		constants: "shared/request/toolprompt.maxAnnounced",
	},
	"New channels":       {tests: "TestChannelsAreLimitedPerPerson"},
	"Messages and joins": {tests: "TestAMemberWhoFloodsAChannelSilencesNobody"},
	"A channel": {
		tests:     "TestTheMostPeopleFitOneCommit TestFullChannelRefusesMore TestLimitsAreNamedAndARefusalStoresNothing",
		constants: "shared/api.MaxChannelPeople shared/api.MaxChannelMessages",
	},
	"A message, topic and label": {
		tests:     "TestChannelsAreLimitedPerPerson TestLongestMessagesComeInPagesThatFitALambda",
		constants: "shared/api.MaxMessageBytes shared/api.MaxTopicBytes shared/api.MaxLabelBytes",
	},
	"New live sessions": {
		tests:     "TestAPersonOpens60SessionsAMinute",
		constants: "shared/live.opensPerMinute",
	},
	"An event, its name and a session's title": {
		tests: "TestTheLargestEventsAreKeptAndLargerOnesClipped " +
			"TestEventTooLargeForAPushIsReadAndOneTooLargeToKeepIsClipped",
		constants: "shared/api.MaxEventBytes shared/api.MaxEventLabelBytes shared/api.MaxTitleBytes",
	},
	"A terminal's screen": {
		tests:     "TestAScreenFromAnotherProgramIsCheckedAndMadeInert",
		constants: "shared/api.MaxScreenColumns shared/api.MaxScreenHeight",
	},
	"A batch of events": {
		tests:     "TestTheLargestEventsAreKeptAndLargerOnesClipped",
		constants: "shared/api.MaxBatchBytes",
	},
	"Guests": {
		tests:     "TestASessionHas50GuestsAnd200Sockets",
		constants: "shared/api.MaxGuests shared/live.maxApprovers",
	},
	"Comments": {
		tests:     "TestAGuestWhoFloodsASessionSilencesNobody",
		constants: "shared/api.MaxCommentBytes shared/live.commentsPerMinute",
	},
	"Sockets on a session": {
		tests:     "TestASessionHas50GuestsAnd200Sockets TestAViewerWhoKeepsReconnectingDoesNotStallTheStream",
		constants: "shared/api.MaxViewers shared/live.socketsPerAccount",
	},
	"Runs at once": {
		tests:     "TestAWorkerRunsEightAtOnceAndAskersTakeTurns TestLongRunHoldsBackOnlyActionsInItsOwnFolder",
		constants: "cli/worker.DefaultMaxRuns",
	},
	"Copies":  {tests: "TestCopiesAreBoundedOnDisk", constants: "cli/workcopy.DefaultLimit"},
	"A patch": {tests: "TestLargestFilesPastThePatchsLimitAreWithheld", constants: "cli/workcopy.MaxChangedBytes"},
	"Build caches of sandboxed commands": {
		tests: "TestBuildCachesAreBoundedOnDisk", constants: "cli/worker.MaxCacheBytes",
	},
	"Sessions started from the web": {
		tests:     "TestAComputerRunsFiveSessionsFromTheWeb",
		constants: "cli/worker.maxWebSessions",
	},
	"A run's time": {
		tests:     "TestAgentThatHangsIsEndedAtItsTimeLimit",
		constants: "cli/worker.DefaultTimeLimit",
	},
	"An agent's output": {
		tests:     "TestALineWithoutEndStopsTheRun TestOutputWithoutEndIsStoppedOneBytePastTheLimit",
		constants: "cli/agent/stdio.MaxLineBytes cli/agent/command.maxOutputBytes",
	},
	"A returned archive": {
		tests: "TestWhatArchivesHoldPassesTheSameCheck TestArchiveBombsAreRefusedAfterABoundedAmountOfWork",
		constants: "shared/text/filecheck.MaxArchiveDepth shared/text/filecheck.MaxUnpackedBytes " +
			"shared/text/filecheck.MaxInnerZipBytes",
	},
	"The archives of one result": {
		tests: "TestArchiveBombsAreRefusedAfterABoundedAmountOfWork",
		constants: "shared/text/filecheck.MaxArchiveEntries shared/text/filecheck.MaxExpansion " +
			"shared/text/filecheck.ExpansionAllowance",
	},
	"A run's log": {
		tests:     "TestEndlessOutputKeepsItsBeginningAndItsEnd",
		constants: "cli/worker/runlog.headBytes cli/worker/runlog.tailBytes",
	},
	"All logs": {
		tests:     "TestPruningDropsTheOldestRunsThatHaveEnded",
		constants: "cli/worker/runlog.Budget",
	},
	"Live events kept on disk": {
		tests:     "TestAFullSpoolCountsWhatItDrops",
		constants: "cli/live.maxSpoolBytes cli/live.maxHeldBytes",
	},
	"A shell line that the policy judges": {
		tests:     "TestALineTooLargeToJudgeIsDeniedAndALongOrdinaryOneIsNot",
		constants: "cli/policy.maxLine cli/policy.maxDepth cli/policy.maxWork",
	},
	"Devin's files": {
		tests:     "TestDevinTakes100FilesOf100MiBAnd1000ACUs",
		constants: "shared/api.MaxDevinFiles shared/api.MaxDevinFileBytes",
	},
	"Devin's spending cap": {
		tests:     "TestDevinTakes100FilesOf100MiBAnd1000ACUs",
		constants: "shared/api.MaxSpendingCap",
	},
	"Devin's time": {tests: "TestErrorTheCapAndTheDeadlineEachEndTheRun TestStopThatDevinNeverConfirmsIsUncertain"},
}
